// No row has the digest 'decided', so the next consolidation writes the node again. A 'stale' node stays stale.
MATCH (tenant:Tenant {name: $tenant})
SET tenant.index_version = CASE WHEN tenant.index_version >= timestamp() THEN tenant.index_version + 1 ELSE timestamp() END
WITH tenant
MATCH (pitfall:Pitfall {tenant: $tenant, id: $id})
SET pitfall.status = CASE WHEN $is_muted THEN 'muted' ELSE coalesce(pitfall.unmuted_status, 'active') END,
    pitfall.digest = CASE pitfall.digest WHEN 'stale' THEN 'stale' ELSE 'decided' END,
    pitfall.index_version = tenant.index_version
