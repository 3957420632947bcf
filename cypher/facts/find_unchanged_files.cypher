UNWIND $files AS expected
MATCH (file:LogFile {tenant: $tenant, id: expected.id})
// Release 0.1.0 named a receipt 'forgotten' if a tombstone blocked its file.
WHERE file.stamp = expected.stamp AND file.name <> 'forgotten' AND all(id IN file.session_ids WHERE EXISTS {
  MATCH (session:Session {tenant: $tenant, id: id})
  WHERE $project IS NULL OR session.project = $project
})
RETURN file.id AS id
