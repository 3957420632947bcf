MATCH (pitfall:Pitfall {tenant: $tenant, id: $id})
RETURN COLLECT {
  MATCH (pitfall)-[failure:SEEN_IN]->(episode:Episode)
  RETURN failure {.*, episode_id: episode.id} ORDER BY failure.at DESC LIMIT $limit
} AS failures
