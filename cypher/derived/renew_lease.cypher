// Runs first in each transaction of a consolidation.
MATCH (tenant:Tenant {name: $tenant})
SET tenant.tenant = $tenant
WITH tenant
WHERE tenant.lease_holder = $holder AND tenant.lease_count = $lease_count
SET tenant.lease_until = datetime() + duration({seconds: $seconds})
RETURN tenant.name AS name
