UNWIND $rows AS row
MERGE (turn:Turn {tenant: $tenant, id: row.id})
SET turn += row {.*, started_at: datetime(row.started_at), ended_at: datetime(row.ended_at)}
