UNWIND $rows AS row
MATCH (session:Session {tenant: $tenant, id: row.id})
SET session += row.properties
REMOVE session.digest
WITH session, row
CALL (session) { MATCH (session)-[old:IN_PROJECT|BRANCHED_FROM]->() DELETE old }
CALL (session, row) {
  MATCH (project:Project {tenant: $tenant, id: row.project})
  CREATE (session)-[:IN_PROJECT]->(project)
}
CALL (session, row) {
  MATCH (root:Session {tenant: $tenant, id: row.root})
  CREATE (session)-[:BRANCHED_FROM]->(root)
}
