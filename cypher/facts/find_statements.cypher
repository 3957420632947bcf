MATCH (tenant:Tenant {name: $tenant})
WITH coalesce(tenant.unswept_statements, []) AS forgotten, tenant.forget_revision AS forget_revision
MATCH (statement:Statement {tenant: $tenant, type: $type})
USING INDEX statement:Statement(tenant, type)
WHERE NOT (statement.id IN forgotten AND statement.revision < forget_revision)
RETURN statement.content AS content
ORDER BY statement.revision
