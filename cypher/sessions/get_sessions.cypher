MATCH (tenant:Tenant {name: $tenant})
UNWIND $ids AS id
MATCH (session:Session {tenant: $tenant, id: id})-[:IN_PROJECT]->(project:Project)
WHERE NOT id IN coalesce(tenant.unswept, [])
WITH id, session, project, COLLECT {
  MATCH (session)<-[:IN_SESSION]-(episode:Episode)<-[:PART_OF]-(turn:Turn)
  RETURN {title: episode.name, speaker: turn.speaker} ORDER BY turn.started_at, turn.position
} AS turns
RETURN id, session {
  .parent_id, .model, .cwd,
  session: session {.id, .root_id, .agent, .author, .branch, .started_at, project: project {.name, .sessions, .aliases}},
  title: coalesce([turn IN turns WHERE turn.speaker = 'person'][0].title, turns[0].title, ''),
  is_subagent: session.parent_id IS NOT NULL AND size(turns) > 0 AND none(turn IN turns WHERE turn.speaker = 'person'),
  episode_count: COUNT { (session)<-[:IN_SESSION]-(:Episode) },
  turn_count: COUNT { (:Turn {tenant: $tenant, session: id}) }
} AS value
