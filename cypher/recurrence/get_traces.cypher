UNWIND $ids AS id
MATCH (:Cluster {tenant: $tenant, id: id})
CALL (id) {
  MATCH (trace:Trace {tenant: $tenant, cluster_id: id})
  WHERE trace.rank >= $min_rank AND trace.rank < $max_rank
    AND (NOT $has_period OR trace.started_at IS NOT NULL) AND ($project IS NULL OR trace.project = $project)
  // This order follows an index, so the scan stops after $limit matches.
  WITH trace ORDER BY trace.tenant, trace.cluster_id, trace.rank LIMIT $limit
  MATCH (trace)-[:FROM_EPISODE]->(episode:Episode)
  WITH trace, episode ORDER BY trace.rank
  RETURN collect(trace {.*, episode_id: episode.id}) AS value
}
RETURN id, value
