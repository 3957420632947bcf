// The index yields its matches best first, and stops once $candidate_limit of them have passed the filters.
MATCH (tenant:Tenant {name: $tenant})
WITH coalesce(tenant.unswept, []) AS forgotten_ids
CALL db.index.fulltext.queryNodes('episode_terms', $lucene_query) YIELD node AS episode, score
WHERE episode.tenant = $tenant
  AND ($since IS NULL OR episode.started_at >= $since) AND ($until IS NULL OR episode.started_at < $until)
MATCH (episode)-[:IN_SESSION]->(session:Session)-[:IN_PROJECT]->(project:Project)
WHERE ($project IS NULL OR project.name = $project) AND NOT session.id IN forgotten_ids
  AND ($agent IS NULL OR toLower(session.agent) = toLower($agent))
  AND ($author IS NULL OR toLower(session.author) = toLower($author))
WITH episode, session, project, score LIMIT $candidate_limit
WITH episode, session, project, score
ORDER BY score DESC, coalesce(episode.started_at.epochMillis, 0) DESC, session.id <> session.root_id, episode.id
// A fork that continues a copied turn repeats its request and its start time.
WITH session.root_id AS root_id, episode.request AS request, episode.started_at AS started_at,
     collect({episode: episode, session: session, project: project, score: score}) AS copies
UNWIND [copy IN copies WHERE copy.session = copies[0].session OR request = ''] AS hit
WITH hit.episode AS episode, hit.session AS session, hit.project AS project, hit.score AS score
ORDER BY score DESC, coalesce(episode.started_at.epochMillis, 0) DESC, episode.id LIMIT $limit
RETURN score, episode {
  .id, .name, .request, .verdict, .actions, .failed_actions, .tokens, .started_at,
  session: session {.id, .root_id, .agent, .author, .branch, .started_at, project: project {.name, .sessions, .aliases}}
} AS episode
