MATCH (tenant:Tenant {name: $tenant})
RETURN coalesce(tenant.reset_revision, 0) AS revision
