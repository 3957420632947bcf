MATCH (tenant:Tenant {name: $tenant})
CALL (tenant) {
  MATCH (session:Session {tenant: $tenant}) WHERE session.revision > tenant.derived_revision
  OPTIONAL MATCH (analysis:SessionAnalysis {tenant: $tenant, id: session.id}) WHERE analysis.revision = session.revision
  RETURN count(session) AS waiting, count(analysis) AS analyzed
}
RETURN coalesce(tenant.change_count, 0) AS derivations, waiting, analyzed
