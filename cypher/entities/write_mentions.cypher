UNWIND $rows AS row
MATCH (entity:Entity {tenant: $tenant, id: row.id})
MATCH (other:Entity {tenant: $tenant, id: row.other})
MERGE (entity)-[mention:MENTIONS]->(other)
SET mention.provenance = 'entity_linker', mention.count = row.count, mention.source_episodic_ids = row.episodes
