// A tenant that was up to date stays up to date if the transaction wrote everything that its statements imply.
MATCH (tenant:Tenant {name: $tenant})
SET tenant.change_count = coalesce(tenant.change_count, 0) + 1
WITH tenant
WHERE $is_complete AND tenant.derived_revision = tenant.revision - 1
SET tenant.derived_revision = tenant.revision
