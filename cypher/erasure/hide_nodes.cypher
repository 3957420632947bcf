// Reads leave out the listed sessions and statements from now on. `erasure/delete_nodes` deletes them in batches.
MATCH (tenant:Tenant {name: $tenant})
SET tenant.unswept = coalesce(tenant.unswept, []) + $sessions,
    tenant.unswept_statements = coalesce(tenant.unswept_statements, []) + $statements,
    tenant.forget_revision = tenant.revision, tenant.forget_request = $request
