// A prefilter for the candidates that a decision may settle. The caller compares signatures exactly.
MATCH (candidate:Candidate {tenant: $tenant})
WHERE candidate.id IS NOT NULL AND (candidate.id IN $ids OR any(action IN candidate.actions WHERE action IN $actions))
RETURN candidate {.*} AS candidate, head([(candidate)-[:CACHED_AS]->(cached) | cached.content]) AS content
