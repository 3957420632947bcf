MATCH (candidate:Candidate {tenant: $tenant, id: $id})
RETURN candidate {.*} AS candidate, head([(candidate)-[:CACHED_AS]->(cached) | cached.content]) AS content
