UNWIND $ids AS id
MATCH (turn:Turn {tenant: $tenant, session: id})
RETURN 'turns' AS kind, turn.id AS id
UNION ALL
MATCH (file:LogFile {tenant: $tenant})
WHERE file.id IS NOT NULL AND any(id IN file.session_ids WHERE id IN $ids)
RETURN 'receipts' AS kind, file.id AS id
