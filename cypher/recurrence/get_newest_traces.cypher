UNWIND $ids AS id
CALL (id) {
  MATCH (trace:Trace {tenant: $tenant, cluster_id: id}) WHERE trace.rank > '' AND trace.digest <> 'stale'
  WITH trace ORDER BY trace.tenant, trace.cluster_id, trace.rank LIMIT $limit
  MATCH (trace)-[:FROM_EPISODE]->(episode)
  WITH trace, episode ORDER BY trace.rank
  RETURN collect(trace {.session_id, .step_indexes, .verdict, episode_id: episode.id}) AS value
}
RETURN id, value
