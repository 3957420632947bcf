MATCH (tenant:Tenant)
WHERE tenant.name IS NOT NULL
MATCH (entity:Entity {tenant: tenant.name})
WHERE entity.id IS NOT NULL AND entity.radius IS NOT NULL
RETURN tenant.name AS tenant, entity.id AS id, entity.radius AS record
