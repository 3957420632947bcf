MATCH (tenant:Tenant {name: $tenant})
SET tenant.tenant = $tenant
WITH tenant
WHERE tenant.lease_holder IS NULL OR tenant.lease_holder = $holder OR tenant.lease_until < datetime()
SET tenant.lease_holder = $holder, tenant.lease_until = datetime() + duration({seconds: $seconds}),
    tenant.lease_count = coalesce(tenant.lease_count, 0) + 1
RETURN properties(tenant) AS tenant
