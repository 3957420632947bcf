UNWIND $ids AS id
MATCH (statement:Statement {tenant: $tenant, id: id})
WHERE statement.content STARTS WITH $prefix
RETURN statement.content AS content
