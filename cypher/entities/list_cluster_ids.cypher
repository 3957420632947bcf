UNWIND $ids AS id
MATCH (entity:Entity {tenant: $tenant, id: id})
RETURN id, COLLECT {
  MATCH (entity)<-[:TOUCHES]-(:Trace)-[:INSTANCE_OF]->(cluster:Cluster)
  WITH cluster, count(*) AS run_count
  WHERE run_count >= 2 AND cluster.same_as IS NULL
  RETURN cluster.id ORDER BY run_count DESC, cluster.rank LIMIT $limit
} AS value
