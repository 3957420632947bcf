CALL () {
  MATCH (entity:Entity {tenant: $tenant, id: $id})
  RETURN entity
  UNION
  MATCH (entity:Entity {tenant: $tenant, folded_name: $folded_name})
  RETURN entity
  UNION
  MATCH (entity:Entity {tenant: $tenant, has_aliases: true})
  WHERE $folded_name IN entity.aliases
  RETURN entity
}
WITH entity
WHERE entity.id = $id OR $project IS NULL OR entity.project IS NULL OR entity.project = $project
RETURN entity {
  .id, .key, .name, .kind, .project, .episodes, .dependents, .qualifier, .server_keys,
  has_edges: EXISTS { (entity)-[edge:DEPENDS_ON]-() WHERE edge.provenance <> 'inferred' },
  has_any_edges: EXISTS { (entity)-[:DEPENDS_ON]-() }
} AS entity
LIMIT 1000
