MATCH (session:Session {tenant: $tenant})
WHERE session.id > $after
RETURN session.id AS id
ORDER BY session.tenant, session.id
LIMIT $limit
