UNWIND $owners AS id
MATCH (entity:Entity {tenant: $tenant, id: id})
RETURN id, entity.digest AS digest
