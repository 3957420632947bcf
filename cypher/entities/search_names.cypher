MATCH (entity:Entity {tenant: $tenant})
WHERE entity.folded_name IS NOT NULL AND entity.folded_name CONTAINS $folded_name
  AND ($project IS NULL OR entity.project IS NULL OR entity.project = $project)
WITH entity, CASE
  WHEN entity.folded_name = $folded_name THEN [0, -coalesce(entity.dependents, 0)]
  WHEN entity.folded_name ENDS WITH '/' + $folded_name THEN [1]
  WHEN entity.kind <> 'file' OR $folded_name = '' THEN [2]
  ELSE [3]
END AS rank
ORDER BY rank, entity.episodes DESC, entity.key
LIMIT $limit
RETURN entity {.id, .key, .name, .kind, .project, .episodes, .dependents} AS entity
