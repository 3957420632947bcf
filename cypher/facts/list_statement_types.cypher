MATCH (statement:Statement {tenant: $tenant})
USING INDEX statement:Statement(tenant, revision)
WHERE statement.revision > $after
RETURN statement.id AS id, statement.type AS type
