UNWIND $rows AS row
MATCH (project:Project {tenant: row.tenant, id: row.id})
WHERE project.record IS NOT NULL
SET project += row.properties
REMOVE project.record
