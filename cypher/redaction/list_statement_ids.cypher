MATCH (statement:Statement {tenant: $tenant})
WHERE statement.id > $after
RETURN statement.id AS id
ORDER BY statement.tenant, statement.id
LIMIT $limit
