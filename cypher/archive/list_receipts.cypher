MATCH (tenant:Tenant {name: $tenant})
WITH coalesce(tenant.unswept, []) AS forgotten
MATCH (file:LogFile {tenant: $tenant})
WHERE file.id IS NOT NULL AND none(id IN file.session_ids WHERE id IN forgotten)
RETURN file.id AS id, file.name AS name, file.stamp AS stamp, file.session_ids AS session_ids
