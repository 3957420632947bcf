// A forgotten statement that is not deleted yet is left out, since rewriting it would make it visible again.
MATCH (tenant:Tenant {name: $tenant})
UNWIND $ids AS id
MATCH (statement:Statement {tenant: $tenant, id: id})
WHERE NOT (id IN coalesce(tenant.unswept_statements, []) AND statement.revision < tenant.forget_revision)
RETURN id, statement.content AS content
