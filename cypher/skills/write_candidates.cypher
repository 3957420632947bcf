UNWIND $rows AS row
MERGE (candidate:Candidate {tenant: $tenant, id: row.id})
SET candidate += row.properties, candidate.digest = row.digest
MERGE (candidate)-[:CACHED_AS]->(cached:CachedValue)
SET cached += {tenant: $tenant, name: 'cached value', content: row.content}
WITH candidate, row
CALL (candidate) { MATCH (candidate)-[old:COMPILED_FROM]->() DELETE old }
MATCH (cluster:Cluster {tenant: $tenant, id: row.cluster})
CREATE (candidate)-[:COMPILED_FROM]->(cluster)
