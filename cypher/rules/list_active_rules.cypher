MATCH (rule:Rule {tenant: $tenant})
WHERE rule.rank > '' AND rule.status = 'active'
RETURN collect(rule {
  .obeyed_before, .occasions_before, .obeyed_after, .occasions_after,
  content: head([(rule)-[:CACHED_AS]->(cached) | cached.content])
}) AS records
