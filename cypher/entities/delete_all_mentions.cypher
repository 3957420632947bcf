MATCH (entity:Entity {tenant: $tenant})-[mention:MENTIONS]->()
WHERE entity.id IS NOT NULL
WITH mention LIMIT $limit
DELETE mention
RETURN count(*) AS deleted_count
