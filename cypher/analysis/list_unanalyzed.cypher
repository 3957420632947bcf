MATCH (tenant:Tenant {name: $tenant})
WITH coalesce(tenant.unswept, []) AS forgotten
MATCH (session:Session {tenant: $tenant})
WHERE session.revision > $after AND NOT session.id IN forgotten
  AND NOT EXISTS { MATCH (analysis:SessionAnalysis {tenant: $tenant, id: session.id}) WHERE analysis.revision = session.revision }
RETURN session.id AS id, session.revision AS revision
ORDER BY session.started_at, session.id
