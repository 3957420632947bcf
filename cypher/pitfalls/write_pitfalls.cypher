// `index_version` orders the changes that pre-flight indexes load. The clock keeps it rising if the tenant is recreated.
MATCH (tenant:Tenant {name: $tenant})
SET tenant.index_version = CASE WHEN tenant.index_version >= timestamp() THEN tenant.index_version + 1 ELSE timestamp() END
WITH tenant
UNWIND $rows AS row
MERGE (pitfall:Pitfall {tenant: $tenant, id: row.id})
SET pitfall += row.properties, pitfall.digest = row.digest, pitfall.index_version = tenant.index_version
REMOVE pitfall.record
MERGE (pitfall)-[:CACHED_AS]->(cached:CachedValue)
SET cached += {tenant: $tenant, name: 'cached value', content: row.content}
WITH pitfall, row
CALL (pitfall) { MATCH (pitfall)-[old:AFFECTS|SEEN_IN]->() DELETE old }
CALL (pitfall, row) {
  UNWIND row.projects AS id
  MATCH (project:Project {tenant: $tenant, id: id})
  CREATE (pitfall)-[:AFFECTS]->(project)
}
CALL (pitfall, row) {
  UNWIND row.sightings AS sighting
  MATCH (episode:Episode {tenant: $tenant, id: sighting.episode})
  CREATE (pitfall)-[:SEEN_IN {
    command: sighting.command, error: sighting.error, fix: sighting.fix, at: datetime(sighting.at)
  }]->(episode)
}
