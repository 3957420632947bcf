MATCH (tenant:Tenant)
WHERE tenant.name IS NOT NULL
MATCH (pitfall:Pitfall {tenant: tenant.name})
WHERE pitfall.id IS NOT NULL AND pitfall.record IS NOT NULL
RETURN tenant.name AS tenant, pitfall.record AS record
