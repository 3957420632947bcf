// A receipt for a session that is not stored would keep the file name of a forgotten session.
UNWIND $rows AS row
WITH row WHERE all(id IN row.session_ids WHERE EXISTS { MATCH (:Session {tenant: $tenant, id: id}) })
MERGE (file:LogFile {tenant: $tenant, id: row.id})
SET file += row
