UNWIND $rows AS row
MERGE (session:Session {tenant: $tenant, id: row.id})
SET session += row, session.revision = $revision
