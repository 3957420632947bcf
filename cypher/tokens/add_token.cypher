MERGE (tenant:Tenant {name: $tenant})
  ON CREATE SET tenant.revision = 0, tenant.derived_revision = 0, tenant.derivations = 0,
    tenant.redaction_version = $redaction_version
SET tenant.tenant = $tenant
MERGE (token:Token {hash: $hash})
  ON CREATE SET token.tenant = $tenant, token.role = $role, token.name = $role + ' token', token.created_at = datetime(),
    token.label = $label
MERGE (token)-[:OPENS]->(tenant)
