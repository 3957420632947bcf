MATCH (turn:Turn {tenant: $tenant})
WHERE turn.id > $after
RETURN turn.id AS id
ORDER BY turn.tenant, turn.id
LIMIT $limit
