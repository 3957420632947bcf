MATCH (session:Session {tenant: $tenant}) WHERE session.revision > $after
WITH session LIMIT $limit
RETURN count(session) AS session_count
