// One level of a breadth-first search. A shortest-path pattern does not guarantee nearest-first order.
UNWIND $frontier AS id
MATCH (:Entity {tenant: $tenant, id: id})<-[edge:DEPENDS_ON]-(neighbor)
WHERE NOT neighbor.id IN $visited_ids AND ($includes_inferred OR edge.provenance <> 'inferred')
WITH neighbor, edge, id
LIMIT $max_edges
WITH neighbor, head(collect([id, edge.provenance, edge.evidence])) AS edge, count(*) AS edge_count
LIMIT $limit
// A single record, because the driver spends more time per record than on its contents.
RETURN collect([neighbor {.id, .key, .name, .kind, .project, .episodes, .dependents}] + edge) AS neighbors, sum(edge_count) AS edge_count
