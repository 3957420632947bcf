MATCH (tenant:Tenant)
WHERE tenant.name IS NOT NULL
WITH tenant, tenant.name + '/' + toString(tenant.revision) + '/' + toString(tenant.derived_revision) + '/'
  + toString(tenant.derivations) + '/' + toString(coalesce(tenant.lease_count, 0)) + '/'
  + coalesce(tenant.radii_digest, '') AS version
WHERE version IS NULL OR NOT version IN $skipped_versions
RETURN tenant {.*, version: version} AS tenant
