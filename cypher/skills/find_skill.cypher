MATCH (skill:Skill {tenant: $tenant, id: $id})
RETURN head([(skill)-[:CACHED_AS]->(cached) | cached.content]) AS content
