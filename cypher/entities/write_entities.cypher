UNWIND $rows AS row
MERGE (entity:Entity {tenant: $tenant, id: row.id})
WITH entity, row, entity.links_digest AS links_digest
SET entity = row.properties
SET entity += {tenant: $tenant, id: row.id, digest: row.digest, links_digest: links_digest}, entity:$(row.label)
