// The pitfalls and prerequisites that were written after `index_version` $after.
MATCH (tenant:Tenant {name: $tenant})
WITH coalesce(tenant.index_version, 0) AS version
RETURN version, COLLECT {
  MATCH (pitfall:Pitfall {tenant: $tenant})-[:CACHED_AS]->(cached)
  USING INDEX pitfall:Pitfall(tenant, index_version)
  WHERE pitfall.index_version > $after
  RETURN {content: cached.content, status: pitfall.status}
} AS pitfalls, COLLECT {
  MATCH (prerequisite:Prerequisite {tenant: $tenant})
  WHERE prerequisite.index_version > $after
  RETURN prerequisite {.project, .action, .first, .example, .preceded, .runs}
} AS prerequisites
