MATCH (tenant:Tenant {name: $tenant})
UNWIND $ids AS id
MATCH (session:Session {tenant: $tenant, id: id})
WHERE NOT id IN coalesce(tenant.unswept, [])
OPTIONAL MATCH (analysis:SessionAnalysis {tenant: $tenant, id: id})
RETURN id AS session, analysis.version AS version, analysis.episode_ids AS ids,
       coalesce(session.root_id, id) AS root_id,
       coalesce(head([(session)-[:IN_PROJECT]->(project) | project.id]), '') AS project
