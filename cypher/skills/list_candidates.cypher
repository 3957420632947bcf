MATCH (candidate:Candidate {tenant: $tenant})
WHERE candidate.rank > '' AND ($project IS NULL OR candidate.projects = [] OR $project IN candidate.projects)
WITH candidate
ORDER BY candidate.tenant, candidate.rank
SKIP $offset LIMIT $limit
RETURN candidate {.*} AS candidate, head([(candidate)-[:CACHED_AS]->(cached) | cached.content]) AS content
