MATCH (project:Project {tenant: $tenant})
WHERE project.id IS NOT NULL AND ($project IS NULL OR project.id = $project)
MATCH (project)<-[:IN_PROJECT]-(:Session)<-[:SENT_IN]-(message:Message)
WITH message, message.sent_at.epochMillis / 1000.0 AS sent_at,
     message.rank IS NOT NULL AND NOT EXISTS { (:Statement {tenant: $tenant, id: 'receipt-' + message.id}) } AS is_waiting
RETURN message.root_id AS root_id, min(sent_at) AS first_sent_at, max(sent_at) AS last_sent_at,
       NOT max(is_waiting) AS is_distilled
