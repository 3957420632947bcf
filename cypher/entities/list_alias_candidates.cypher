MATCH (entity:Entity {tenant: $tenant})
WHERE entity.id IS NOT NULL AND NOT entity.kind IN ['file', 'tool', 'target']
  AND ($project IS NULL OR entity.project IS NULL OR entity.project = $project)
RETURN entity {.id, .key, .name, .kind, .project, .episodes, .dependents} AS entity
