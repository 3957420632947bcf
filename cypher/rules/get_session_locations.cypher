MATCH (tenant:Tenant {name: $tenant})
UNWIND $ids AS id
MATCH (session:Session {tenant: $tenant, id: id})-[:IN_PROJECT]->(project)
WHERE NOT id IN coalesce(tenant.unswept, [])
RETURN id, session.root_id AS root_id, project.id AS project
