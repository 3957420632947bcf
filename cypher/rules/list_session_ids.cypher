// One page of the sessions that consolidation has placed in a project.
MATCH (session:Session {tenant: $tenant})
WHERE session.id > $after_id AND session.root_id IS NOT NULL
RETURN session.id AS id
ORDER BY session.tenant, session.id LIMIT $limit
