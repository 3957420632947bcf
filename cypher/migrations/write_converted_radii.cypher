UNWIND $rows AS row
MATCH (entity:Entity {tenant: row.tenant, id: row.id})
WHERE entity.radius IS NOT NULL
SET entity += row.properties
REMOVE entity.radius
