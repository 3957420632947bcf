MATCH (statement:Statement {tenant: $tenant, id: $id})
RETURN statement.content AS content
