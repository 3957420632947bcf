CALL () {
  UNWIND $ids AS id MATCH (turn:Turn {tenant: $tenant, session: id}) RETURN turn
  UNION ALL
  UNWIND $turn_ids AS id MATCH (turn:Turn {tenant: $tenant, id: id}) RETURN turn
}
RETURN turn.session AS session, turn {
  id: turn.log_id, .position, .prompt, .speaker, .calls, .reply, .skills, .interrupted, .tokens, .origin, .instructions,
  .requests, started_at: turn.started_at.epochMillis / 1000.0, ended_at: turn.ended_at.epochMillis / 1000.0
} AS turn
