UNWIND $ids AS id
MATCH (statement:Statement {tenant: $tenant, subject: id})
USING INDEX statement:Statement(tenant, subject)
WHERE any(prefix IN $prefixes WHERE statement.content STARTS WITH prefix)
RETURN statement.content AS content
