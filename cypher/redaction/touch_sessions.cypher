UNWIND $ids AS id
MATCH (session:Session {tenant: $tenant, id: id})
SET session.revision = $revision
