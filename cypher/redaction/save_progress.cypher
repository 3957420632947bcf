MATCH (tenant:Tenant {name: $tenant})
SET tenant.tenant = $tenant
WITH tenant
SET tenant.redaction_checkpoint = $checkpoint, tenant.redaction_version = coalesce($version, tenant.redaction_version)
