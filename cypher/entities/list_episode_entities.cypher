UNWIND $ids AS id
MATCH (episode:Episode {tenant: $tenant, id: id})
RETURN id, COLLECT {
  MATCH (episode)-[:REFERS_TO]->(entity:Entity)
  RETURN entity {.id, .key, .name, .kind, .project, .episodes, .dependents} ORDER BY entity.key
} AS value
