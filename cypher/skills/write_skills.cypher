// The id of a Decision or Outcome node is the digest of its row, so a node that has one of these ids is current.
UNWIND $rows AS row
MERGE (skill:Skill {tenant: $tenant, id: row.id})
WITH skill, row
CALL (skill, row) {
  MATCH (skill)-[:HAS_VERSION]->(version)
  WHERE skill.digest = 'stale' OR NOT version.number IN [item IN row.versions | item.properties.number]
  OPTIONAL MATCH (version)<-[:ABOUT|OF]-(event)
  DETACH DELETE event, version
}
SET skill += row.properties, skill.digest = row.digest
MERGE (skill)-[:CACHED_AS]->(cached:CachedValue)
SET cached += {tenant: $tenant, name: 'cached value', content: row.content}
WITH skill, row
CALL (skill) { MATCH (skill)-[old:COMPILED_FROM|TOUCHES]->() DELETE old }
CALL (skill, row) {
  MATCH (cluster:Cluster {tenant: $tenant, id: row.cluster})
  CREATE (skill)-[:COMPILED_FROM]->(cluster)
}
CALL (skill, row) {
  UNWIND row.touches AS id
  MATCH (entity:Entity {tenant: $tenant, id: id})
  CREATE (skill)-[:TOUCHES]->(entity)
}
UNWIND row.versions AS version_row
MERGE (skill)-[:HAS_VERSION]->(version:SkillVersion {tenant: $tenant, number: version_row.properties.number})
SET version += version_row.properties
WITH version, version_row, [item IN version_row.decisions + version_row.outcomes | item.digest] AS ids
CALL (version, ids) {
  MATCH (version)<-[:ABOUT|OF]-(event)
  WHERE NOT coalesce(event.id, '') IN ids
  DETACH DELETE event
}
WITH version, version_row, COLLECT { MATCH (version)<-[:ABOUT|OF]-(event) RETURN event.id } AS stored_ids
CALL (version, version_row, stored_ids) {
  UNWIND [item IN version_row.decisions WHERE NOT item.digest IN stored_ids] AS item
  CREATE (version)<-[:ABOUT]-(decision:Decision {tenant: $tenant, id: item.digest})
  SET decision += item.properties, decision.at = datetime(item.at)
  WITH decision, item
  UNWIND item.episodes AS id
  MATCH (episode:Episode {tenant: $tenant, id: id})
  CREATE (decision)-[:BASED_ON]->(episode)
}
UNWIND [item IN version_row.outcomes WHERE NOT item.digest IN stored_ids] AS item
CREATE (version)<-[:OF]-(outcome:Outcome {tenant: $tenant, id: item.digest})
SET outcome += item.properties, outcome.at = datetime(item.at)
WITH outcome, item
MATCH (session:Session {tenant: $tenant, id: item.session})
CREATE (outcome)-[:IN_SESSION]->(session)
