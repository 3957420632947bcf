UNWIND $rows AS row
MERGE (rule:Rule {tenant: $tenant, id: row.id})
// The compliance counts are those of the check, and `rules/write_compliance` writes them.
SET rule += CASE WHEN rule.check = row.properties.check THEN {}
  ELSE {obeyed_before: null, occasions_before: null, obeyed_after: null, occasions_after: null} END
SET rule += row.properties, rule.digest = row.digest
MERGE (rule)-[:CACHED_AS]->(cached:CachedValue)
SET cached += {tenant: $tenant, name: 'cached value', content: row.content}
WITH rule, row
CALL (rule) { MATCH (rule)-[old:SAID_IN]->() DELETE old }
UNWIND row.sessions AS id
MATCH (session:Session {tenant: $tenant, id: id})
CREATE (rule)-[:SAID_IN]->(session)
