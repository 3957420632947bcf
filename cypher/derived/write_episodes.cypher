UNWIND $rows AS row
MATCH (session:Session {tenant: $tenant, id: row.session})
MERGE (analysis:EpisodeAnalysis {tenant: $tenant, id: row.id})
SET analysis += row.analysis
MERGE (episode:Episode {tenant: $tenant, id: row.id})
WITH session, episode, row
CALL (episode) { MATCH (episode)-[old:PART_OF|IN_SESSION]-() DELETE old }
SET episode += row.properties, episode.digest = row.digest, episode.started_at = datetime(row.started_at)
CREATE (episode)-[:IN_SESSION]->(session)
WITH episode, row
UNWIND row.turns AS id
MATCH (turn:Turn {tenant: $tenant, id: id})
CREATE (turn)-[:PART_OF]->(episode)
