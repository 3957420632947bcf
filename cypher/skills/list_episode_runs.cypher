UNWIND $ids AS id
MATCH (:Episode {tenant: $tenant, id: id})<-[:FROM_EPISODE]-(trace)
WHERE trace.digest <> 'stale'
RETURN collect(trace {
  .cluster_id, .session_id, .actions, .verdict, .seconds, .tokens,
  episode_id: id, started_at: trace.started_at.epochMillis / 1000.0
}) AS runs
