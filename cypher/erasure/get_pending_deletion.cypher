MATCH (tenant:Tenant {name: $tenant})
RETURN coalesce(tenant.unswept, []) AS sessions, coalesce(tenant.unswept_statements, []) AS statements,
       tenant.forget_revision AS revision, tenant.forget_request AS request
