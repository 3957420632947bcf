UNWIND $ids AS id
MATCH (session:Session {tenant: $tenant, id: id})
RETURN session {.*, started_at: session.started_at.epochMillis / 1000.0} AS session,
       COLLECT { MATCH (turn:Turn {tenant: $tenant, session: id}) RETURN [turn.id, turn.digest] } AS turns
