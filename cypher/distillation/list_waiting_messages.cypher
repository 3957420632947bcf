// A restored receipt can be newer than its message's rank, so the rank alone does not mean that the message waits.
MATCH (message:Message {tenant: $tenant})
USING INDEX message:Message(tenant, rank)
WHERE message.rank > '' AND ($project IS NULL OR message.project = $project) AND NOT message.id IN $excluded_ids
  AND NOT EXISTS { (:Statement {tenant: $tenant, id: 'receipt-' + message.id}) }
WITH message ORDER BY message.tenant, message.rank LIMIT $limit
WITH message.text_key AS text_key, min(message.rank) AS rank
CALL (text_key) {
  MATCH (copy:Message {tenant: $tenant, text_key: text_key})
  USING INDEX copy:Message(tenant, text_key)
  WHERE copy.rank IS NOT NULL AND ($project IS NULL OR copy.project = $project) AND NOT copy.id IN $excluded_ids
    AND NOT EXISTS { (:Statement {tenant: $tenant, id: 'receipt-' + copy.id}) }
  RETURN copy.id AS id LIMIT $max_copies
}
RETURN id ORDER BY rank, id
