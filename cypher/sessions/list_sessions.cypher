// One page of session ids: latest first, then those with no start time. Each branch follows an index, so the scan
// stops at $limit. The rows start after ($before, $after_id), and a null $before means after every dated session.
MATCH (tenant:Tenant {name: $tenant})
WITH coalesce(tenant.unswept, []) AS forgotten_ids
CALL () {
  MATCH (session:Session {tenant: $tenant})
  WHERE session.started_at >= $since AND session.started_at <= $before
    AND (session.started_at < $before OR session.id > $after_id)
  RETURN session ORDER BY session.tenant DESC, session.started_at DESC, session.id
  UNION ALL
  MATCH (session:Session {tenant: $tenant})
  WHERE $includes_undated AND session.id > CASE WHEN $before IS NULL THEN $after_id ELSE '' END
    AND session.started_at IS NULL
  RETURN session ORDER BY session.tenant, session.id
}
WITH session
WHERE NOT session.id IN forgotten_ids AND ($ids IS NULL OR session.id IN $ids)
  AND ($agent IS NULL OR toLower(session.agent) = toLower($agent))
  AND ($author IS NULL OR toLower(session.author) = toLower($author))
  AND EXISTS { (session)-[:IN_PROJECT]->(project:Project) WHERE $project IS NULL OR project.name = $project }
  // A subagent is shown under its parent, unless it was selected by id.
  AND ($ids IS NOT NULL OR session.parent_id IS NULL
       OR NOT EXISTS { (:Session {tenant: $tenant, id: session.parent_id}) }
       OR EXISTS { (session)<-[:IN_SESSION]-(:Episode)<-[:PART_OF]-(:Turn {speaker: 'person'}) })
RETURN session.id AS id LIMIT $limit
