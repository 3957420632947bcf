MATCH (project:Project {tenant: $tenant})
WHERE project.id IS NOT NULL
RETURN project.id AS id, project.digest AS digest
