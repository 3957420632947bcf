MATCH (tenant:Tenant {name: $tenant})
WITH tenant.derived_revision AS derived_revision
MATCH (analysis:SessionAnalysis {tenant: $tenant})
USING INDEX analysis:SessionAnalysis(tenant, unread_since)
WHERE analysis.unread_since <= $before AND analysis.revision <= derived_revision AND NOT analysis.id IN $ids
RETURN analysis.id AS id, analysis.revision AS revision
ORDER BY analysis.unread_since DESC LIMIT $limit
