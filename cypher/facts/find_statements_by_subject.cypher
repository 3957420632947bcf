MATCH (statement:Statement {tenant: $tenant, subject: $subject_id})
USING INDEX statement:Statement(tenant, subject)
WHERE statement.content STARTS WITH $prefix
RETURN statement.content AS content
