MATCH (statement:Statement {tenant: $tenant})
USING INDEX statement:Statement(tenant, revision)
WHERE statement.revision > $after AND statement.subject IS NOT NULL
RETURN statement.content AS content
