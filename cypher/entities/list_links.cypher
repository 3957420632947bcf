// The edges between each entity of $ids and the entities of $other_ids, in one direction.
UNWIND $ids AS id
MATCH (entity:Entity {tenant: $tenant, id: id})
RETURN id, COLLECT {
  MATCH (entity)-[edge:DEPENDS_ON]-(other)
  WHERE (startNode(edge) = entity) = $is_outgoing AND other.id IN $other_ids
    AND ($includes_inferred OR edge.provenance <> 'inferred')
  RETURN [other.id, edge.provenance, edge.evidence]
} AS edges
