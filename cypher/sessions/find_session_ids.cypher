MATCH (session:Session {tenant: $tenant}) WHERE session.id STARTS WITH $prefix
  // A subagent's id can extend its parent's, and a prefix of both means the parent.
  AND NOT EXISTS {
    MATCH (parent:Session {tenant: $tenant, id: session.parent_id})
    WHERE parent.id STARTS WITH $prefix AND session.id STARTS WITH parent.id + '/'
  }
RETURN session.id AS id ORDER BY session.tenant, session.id LIMIT $limit
