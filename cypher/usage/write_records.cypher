UNWIND $rows AS row
MERGE (usage:Usage {tenant: $tenant, id: row.id})
SET usage += row.properties, usage.digest = row.digest
