MATCH (rule:Rule {tenant: $tenant})
WHERE rule.check IS NOT NULL AND rule.status <> 'removed' AND rule.digest <> 'stale'
RETURN rule.projects AS projects, rule {
  .obeyed_before, .occasions_before, .obeyed_after, .occasions_after,
  content: head([(rule)-[:CACHED_AS]->(cached) | cached.content])
} AS record
