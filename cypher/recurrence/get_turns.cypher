UNWIND $ids AS id
MATCH (episode:Episode {tenant: $tenant, id: id})
RETURN id, COLLECT {
  MATCH (episode)<-[:PART_OF]-(turn:Turn)
  RETURN turn {.id, .prompt, .speaker, .reply, .started_at} ORDER BY turn.started_at, turn.position
} AS value
