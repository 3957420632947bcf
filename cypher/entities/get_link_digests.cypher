UNWIND $owners AS id
MATCH (entity:Entity {tenant: $tenant, id: id})
RETURN id, entity.links_digest AS digest
