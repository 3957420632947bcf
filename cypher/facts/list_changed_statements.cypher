MATCH (tenant:Tenant {name: $tenant})
WITH coalesce(tenant.unswept_statements, []) AS forgotten, tenant.forget_revision AS forget_revision
MATCH (statement:Statement {tenant: $tenant})
WHERE statement.revision > $after AND NOT (statement.id IN forgotten AND statement.revision < forget_revision)
RETURN statement.id AS id, statement.content AS content, statement.revision AS revision
