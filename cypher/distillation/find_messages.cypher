MATCH (tenant:Tenant {name: $tenant})
UNWIND $prefixes AS prefix
MATCH (message:Message {tenant: $tenant})
USING INDEX message:Message(tenant, id)
WHERE message.id STARTS WITH prefix
  AND NOT message.session IN coalesce(tenant.unswept, []) AND EXISTS { (message)-[:SENT_IN]->() }
RETURN message.id AS id, message.session AS session_id, message.root_id AS root_id, message.project AS project,
       message.text AS text, message.context AS context, message.sent_at.epochMillis / 1000.0 AS sent_at
