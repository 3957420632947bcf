MATCH (tenant:Tenant {name: $tenant})
WITH coalesce(tenant.unswept, []) AS forgotten
MATCH (session:Session {tenant: $tenant})
WHERE session.revision > $after AND NOT session.id IN forgotten
RETURN session.id AS id
