MATCH (trace:Trace {tenant: $tenant, cluster_id: $id})
WHERE trace.rank >= $min_rank AND trace.rank < $max_rank AND trace.digest <> 'stale'
WITH trace ORDER BY trace.tenant, trace.cluster_id, trace.rank LIMIT $limit
MATCH (trace)-[:FROM_EPISODE]->(episode)
RETURN collect(trace {
  .cluster_id, .session_id, .actions, .verdict, .seconds, .tokens,
  episode_id: episode.id, started_at: trace.started_at.epochMillis / 1000.0
}) AS runs
