UNWIND $owners AS session_id
MATCH (trace:Trace {tenant: $tenant, session_id: session_id})
RETURN trace.id AS id, trace.digest AS digest
