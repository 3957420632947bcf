UNWIND $rows AS row
MATCH (episode:Episode {tenant: $tenant, id: row.id})
CALL (episode) { MATCH (episode)-[old:REFERS_TO]->() DELETE old }
UNWIND row.entities AS id
WITH id, collect(episode) AS episodes
MATCH (entity:Entity {tenant: $tenant, id: id})
UNWIND episodes AS episode
CREATE (episode)-[:REFERS_TO]->(entity)
