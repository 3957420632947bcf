// The first `SET` locks the tenant. Only ids still pending are deleted, since another server may have finished.
MATCH (tenant:Tenant {name: $tenant})
SET tenant.tenant = $tenant
WITH tenant, tenant.unswept AS forgotten
CALL (tenant, forgotten) {
  UNWIND coalesce($nodes.turns, []) AS id
  MATCH (n:Turn {tenant: $tenant, id: id}) WHERE n.session IN forgotten
  RETURN n
  UNION ALL
  UNWIND coalesce($nodes.sessions, []) AS id
  MATCH (n:Session {tenant: $tenant, id: id}) WHERE id IN forgotten
  RETURN n
  UNION ALL
  UNWIND coalesce($nodes.receipts, []) AS id
  MATCH (n:LogFile {tenant: $tenant, id: id})
  RETURN n
  UNION ALL
  UNWIND coalesce($nodes.statements, []) AS id
  MATCH (n:Statement {tenant: $tenant, id: id}) WHERE n.revision < tenant.forget_revision
  RETURN n
}
DETACH DELETE n
