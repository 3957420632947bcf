UNWIND $rows AS row
MATCH (entity:Entity {tenant: $tenant, id: row.id})
SET entity.links_digest = row.digest
WITH entity, row
CALL (entity) { MATCH (entity)-[old:DEPENDS_ON]->() DELETE old }
UNWIND row.depends_on AS link
MATCH (other:Entity {tenant: $tenant, id: link.id})
CREATE (entity)-[:DEPENDS_ON {provenance: link.provenance, evidence: link.evidence}]->(other)
