UNWIND $ids AS id
MATCH (analysis:SessionAnalysis {tenant: $tenant, location_id: id})
USING INDEX analysis:SessionAnalysis(tenant, location_id)
RETURN analysis.id AS id
