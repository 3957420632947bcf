// Without external packages, which would outnumber the rest.
MATCH (entity:Entity {tenant: $tenant})
WHERE entity.dependents > 0 AND ($project IS NULL OR entity.project IS NULL OR entity.project = $project)
  AND (entity.kind <> 'package' OR entity.source_directory IS NOT NULL)
WITH entity ORDER BY entity.tenant DESC, entity.dependents DESC, entity.key SKIP $offset LIMIT $limit
RETURN entity {.id, .key, .name, .kind, .project, .episodes, .dependents} AS entity
