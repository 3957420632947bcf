UNWIND $ids AS id
MATCH (analysis:SessionAnalysis {tenant: $tenant, id: id})
RETURN analysis.outline AS outline, analysis.state AS state
