// See `pitfalls/write_pitfalls` for `index_version`.
MATCH (tenant:Tenant {name: $tenant})
SET tenant.index_version = CASE WHEN tenant.index_version >= timestamp() THEN tenant.index_version + 1 ELSE timestamp() END
WITH tenant
UNWIND $rows AS row
MERGE (prerequisite:Prerequisite {tenant: $tenant, id: row.id})
SET prerequisite += row.properties, prerequisite.digest = row.digest, prerequisite.index_version = tenant.index_version
WITH prerequisite
MATCH (project:Project {tenant: $tenant, id: prerequisite.project})
MERGE (prerequisite)-[:AFFECTS]->(project)
