MATCH (skill:Skill {tenant: $tenant})
WHERE skill.id IS NOT NULL
RETURN head([(skill)-[:CACHED_AS]->(cached) | cached.content]) AS content
ORDER BY skill.loads DESC, skill.name
