// Without `state_version`, no server continues from what is left if this is interrupted.
MATCH (tenant:Tenant {name: $tenant})
SET tenant.is_rebuilding = true, tenant.derived_revision = 0, tenant.state_version = null, tenant.embedded_revision = 0
WITH tenant
CALL () {
  MATCH (n:SessionAnalysis {tenant: $tenant}) WHERE n.id IS NOT NULL RETURN n
  UNION ALL MATCH (n:Bucket {tenant: $tenant}) WHERE n.id IS NOT NULL AND NOT n.is_persistent RETURN n
}
WITH n LIMIT $limit
DELETE n
RETURN count(*) AS node_count
