MATCH (entity:Entity {tenant: $tenant})
WHERE entity.dependents > 0 AND entity.nearest_dependents IS NOT NULL
RETURN entity.aliases AS aliases, {
  entity: entity {.kind, .name, project: coalesce(entity.project, ''), qualifier: coalesce(entity.qualifier, '')},
  folder: entity.source_directory,
  nearest: entity.nearest_dependents,
  count: coalesce(entity.affected_dependents, entity.dependents),
  inferred: coalesce(entity.inferred_dependents, []),
  source_file: entity.source_file,
  server_keys: coalesce(entity.server_keys, []),
  is_routinely_changed: entity.is_routinely_changed,
  orchestrator: entity.orchestrator,
  container_keys: coalesce(entity.container_keys, [])
} AS radius
