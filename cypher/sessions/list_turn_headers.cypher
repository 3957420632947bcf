MATCH (turn:Turn {tenant: $tenant, session: $id})
WITH turn, [(turn)-[:PART_OF]->(episode:Episode) | episode][0] AS episode
RETURN turn {.id, .started_at, episode_id: episode.id, verdict: episode.verdict} AS header
ORDER BY coalesce(turn.started_at.epochMillis, 0), turn.position, turn.log_id
