// The stored sessions without a stated id that are an earlier or a later version of one that is being stored.
MATCH (session:Session {tenant: $tenant})
WHERE session.id IS NOT NULL
  AND (session.prefix_ids[-1] IN $ids OR any(id IN session.prefix_ids WHERE id IN $content_ids))
RETURN session.id AS id
