UNWIND $rows AS row
MATCH (episode:Episode {tenant: $tenant, id: row.episode})
MATCH (cluster:Cluster {tenant: $tenant, id: row.properties.cluster_id})
MERGE (trace:Trace {tenant: $tenant, id: row.id})
SET trace += row.properties, trace.digest = row.digest, trace.started_at = datetime(row.started_at)
WITH trace, episode, cluster, row
CALL (trace) { MATCH (trace)-[old]->() DELETE old }
CREATE (episode)<-[:FROM_EPISODE]-(trace)-[:INSTANCE_OF]->(cluster)
WITH trace, row
UNWIND row.touches AS access
WITH access, collect(trace) AS traces
MATCH (entity:Entity {tenant: $tenant, id: access.id})
UNWIND traces AS trace
CREATE (trace)-[:TOUCHES {mode: access.mode}]->(entity)
