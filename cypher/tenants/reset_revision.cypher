// Invalidates every server's cache of the facts from before the new revision.
MATCH (tenant:Tenant {name: $tenant})
SET tenant.tenant = $tenant
WITH tenant
SET tenant.revision = tenant.revision + 1
SET tenant.reset_revision = tenant.revision
RETURN tenant.revision AS revision
