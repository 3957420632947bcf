// A session that shares turns with its root but names no parent is a branch of that root.
CALL () {
  MATCH (branch:Session {tenant: $tenant, parent_id: $id}) RETURN branch
  UNION
  MATCH (:Session {tenant: $tenant, id: $id})<-[:BRANCHED_FROM]-(branch:Session)
  WHERE branch.parent_id IS NULL OR NOT EXISTS { (:Session {tenant: $tenant, id: branch.parent_id}) }
  RETURN branch
}
RETURN branch.id AS id ORDER BY branch.started_at, branch.id
