// One row for each turn, so that Neo4j never holds a whole episode in memory.
UNWIND $ids AS id
MATCH (session:Session)<-[:IN_SESSION]-(:Episode {tenant: $tenant, id: id})<-[:PART_OF]-(turn:Turn)
WITH id, session, turn ORDER BY turn.started_at, turn.position
RETURN id, session {.id, .agent, .cwd, .checkout, .repository} AS session,
  turn {.id, .position, .prompt, .reply} AS turn, turn.calls AS calls
