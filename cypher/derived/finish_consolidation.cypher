// A change of `derivations` makes every server reload its pre-flight index.
MATCH (tenant:Tenant {name: $tenant, lease_holder: $holder, lease_count: $lease_count})
SET tenant.tenant = $tenant
WITH tenant
SET tenant.derived_revision = $revision, tenant.derivations = tenant.derivations + 1,
    tenant.change_count = coalesce(tenant.change_count, 0) + $added_changes, tenant.has_deferred_keys = $has_deferred_keys
REMOVE tenant.is_rebuilding, tenant.lease_holder, tenant.lease_until
