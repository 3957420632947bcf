MATCH (entity:Entity {tenant: $tenant})
WHERE entity.id IS NOT NULL
RETURN count(entity) AS entity_count, sum(COUNT { (entity)-[:MENTIONS]->() }) AS mention_count
