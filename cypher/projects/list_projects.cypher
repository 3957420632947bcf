MATCH (project:Project {tenant: $tenant})
WHERE project.id IS NOT NULL
RETURN project {.*, last_seen: project.last_seen.epochMillis / 1000.0} AS project
ORDER BY project.sessions DESC, project.id
