MATCH (message:Message {tenant: $tenant})
USING INDEX message:Message(tenant, rank)
WHERE message.rank > '' AND ($project IS NULL OR message.project = $project)
  AND NOT EXISTS { (:Statement {tenant: $tenant, id: 'receipt-' + message.id}) }
WITH message.project AS project, message.text_key AS text_key, count(*) AS copy_count, max(message.byte_count) AS bytes
RETURN project, sum(copy_count) AS message_count, sum(bytes) AS text_bytes
ORDER BY message_count DESC, project
