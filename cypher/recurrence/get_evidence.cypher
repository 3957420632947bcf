// Reads only what every graph format stores.
UNWIND $ids AS id
MATCH (cluster:Cluster {tenant: $tenant, id: id})
WHERE cluster.rank IS NOT NULL
RETURN id, cluster {
  .id, .kind, .actions, former_ids: coalesce(cluster.former_ids, []),
  episode_ids: COLLECT { MATCH (cluster)<-[:INSTANCE_OF]-()-[:FROM_EPISODE]->(episode) RETURN DISTINCT episode.id }
} AS value
