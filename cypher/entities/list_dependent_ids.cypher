MATCH (entity:Entity {tenant: $tenant})
WHERE entity.id IS NOT NULL AND entity.links_digest IS NOT NULL
RETURN collect(entity.id) AS ids
