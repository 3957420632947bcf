UNWIND $projects AS id
MATCH (:Project {tenant: $tenant, id: id})<-[:AFFECTS]-(pitfall:Pitfall {status: 'active'})
WITH DISTINCT pitfall
// A node that is still stale after a rebuild has mined the pitfalls is about to be deleted.
WHERE NOT pitfall.id IN $excluded_ids AND pitfall.digest <> 'stale'
MATCH (pitfall)-[:CACHED_AS]->(cached)
RETURN cached.content AS content, pitfall.status AS status, COLLECT {
  MATCH (pitfall)-[failure:SEEN_IN]->(episode:Episode)
  RETURN failure {.command, .error, .fix, episode_id: episode.id, timestamp: failure.at.epochMillis / 1000.0}
} AS sightings
