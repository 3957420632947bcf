MATCH (session:Session {tenant: $tenant})-[:IN_PROJECT]->(project:Project)
WHERE session.id IS NOT NULL
RETURN session.id AS session_id, session.root_id AS root_id, project.id AS project,
       [(session)<-[:IN_SESSION]-(episode:Episode) | episode.id] AS episode_ids
