MATCH (tenant:Tenant)
WHERE tenant.name IS NOT NULL AND coalesce(tenant.redaction_version, 0) < $version
RETURN tenant.name AS name, tenant.redaction_checkpoint AS checkpoint
