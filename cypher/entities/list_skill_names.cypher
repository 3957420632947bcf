UNWIND $ids AS id
MATCH (entity:Entity {tenant: $tenant, id: id})
RETURN id, COLLECT { MATCH (entity)<-[:TOUCHES]-(skill:Skill {status: 'active'}) RETURN skill.name ORDER BY skill.name } AS value
