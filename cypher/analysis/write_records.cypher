UNWIND $rows AS row
MERGE (analysis:SessionAnalysis {tenant: $tenant, id: row.id})
SET analysis += row
