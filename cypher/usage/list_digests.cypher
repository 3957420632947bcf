UNWIND $owners AS session_id
MATCH (usage:Usage {tenant: $tenant, session: session_id})
RETURN usage.id AS id, usage.digest AS digest
