// The relationships that a user added: those of another type, and those of a user's node.
MATCH (source)-[relationship]->(target)
WHERE NOT type(relationship) IN $types
  OR any(node IN [source, target] WHERE none(label IN labels(node) WHERE label IN $labels))
RETURN type(relationship) AS type, properties(relationship) AS properties,
  [node IN [source, target] | node {
    .tenant, .id, element_id: elementId(node), label: head([label IN labels(node) WHERE label IN $labels])
  }] AS endpoints
