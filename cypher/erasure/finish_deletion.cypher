// Clears the pending deletion lists, unless another `forget` has appended to them since $revision.
MATCH (tenant:Tenant {name: $tenant})
SET tenant.tenant = $tenant
WITH tenant WHERE coalesce(tenant.forget_revision, 0) = coalesce($revision, 0)
SET tenant.unswept = null, tenant.unswept_statements = null
