UNWIND $ids AS id
MATCH (episode:Episode {tenant: $tenant, id: id})-[:IN_SESSION]->(session:Session)-[:IN_PROJECT]->(project:Project)
RETURN id, episode {.*, request_terms: null, error_terms: null, work_terms: null, read_paths: null, session: session {.*, project: properties(project)}} AS value
