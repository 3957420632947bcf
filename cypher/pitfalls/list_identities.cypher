// The properties and relationships that `identify_pitfalls` and `pitfalls/find_overlaps` read.
MATCH (pitfall:Pitfall {tenant: $tenant})
WHERE pitfall.group IS NOT NULL
RETURN pitfall {.id, .group, .former_ids, failures: COLLECT {
  MATCH (pitfall)-[failure:SEEN_IN]->(episode:Episode)
  RETURN {episode_id: episode.id, error: failure.error}
}} AS identity
