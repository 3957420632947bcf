MATCH (rule:Rule {tenant: $tenant})
WHERE rule.rank > '' AND (rule.status = $status OR $status IS NULL AND rule.status IN ['active', 'quarantined'])
  AND ($origin IS NULL OR rule.provenance = $origin)
  AND ($project IS NULL OR rule.projects = [] OR $project IN rule.projects)
WITH rule ORDER BY rule.tenant, rule.rank
SKIP $offset LIMIT $limit
RETURN rule {
  .obeyed_before, .occasions_before, .obeyed_after, .occasions_after,
  content: head([(rule)-[:CACHED_AS]->(cached) | cached.content])
} AS record
