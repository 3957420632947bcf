UNWIND $rows AS row
MERGE (project:Project {tenant: $tenant, id: row.id})
SET project += row.properties, project.digest = row.digest
