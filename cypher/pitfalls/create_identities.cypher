// These nodes are incomplete. The next consolidation is a rebuild, which rewrites or deletes each of them.
UNWIND $rows AS row
CREATE (pitfall:Pitfall {tenant: $tenant, id: row.id, group: row.group, former_ids: row.former_ids})
WITH pitfall, row
UNWIND row.failures AS failure
MERGE (episode:Episode {tenant: $tenant, id: failure.episode_id})
CREATE (pitfall)-[:SEEN_IN {error: failure.error}]->(episode)
