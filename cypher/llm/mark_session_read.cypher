// The first `SET` locks the tenant, so that no consolidation changes the revision meanwhile.
MATCH (tenant:Tenant {name: $tenant})
SET tenant.tenant = $tenant
WITH tenant
MATCH (analysis:SessionAnalysis {tenant: $tenant, id: $id})
WHERE analysis.revision = $revision
REMOVE analysis.unread_since
