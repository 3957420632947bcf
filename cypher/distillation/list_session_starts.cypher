UNWIND $projects AS id
MATCH (:Project {tenant: $tenant, id: id})<-[:IN_PROJECT]-(session:Session)
RETURN session.root_id AS root_id, min(session.started_at).epochMillis / 1000.0 AS started_at
