MATCH (tenant:Tenant {name: $tenant, lease_holder: $holder, lease_count: $lease_count})
SET tenant += $result, tenant.lease_holder = null, tenant.lease_until = null
