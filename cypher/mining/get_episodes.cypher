// An episode from before graph format 3 has no analysis yet.
UNWIND $ids AS id
MATCH (:Episode {tenant: $tenant, id: id})-[:IN_SESSION]->(session:Session)
OPTIONAL MATCH (analysis:EpisodeAnalysis {tenant: $tenant, id: id})
RETURN analysis.version AS version, analysis.data AS data, session.id AS session,
       coalesce(session.root_id, session.id) AS root_id,
       coalesce(head([(session)-[:IN_PROJECT]->(project) | project.id]), '') AS project
