UNWIND $ids AS id
MATCH (rule:Rule {tenant: $tenant, id: id})
RETURN rule {
  .obeyed_before, .occasions_before, .obeyed_after, .occasions_after,
  content: head([(rule)-[:CACHED_AS]->(cached) | cached.content])
} AS record
