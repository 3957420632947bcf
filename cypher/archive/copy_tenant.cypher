// The revision counters are preserved, because a running server compares them with its cached values.
CREATE (tenant:Tenant)
SET tenant = $properties
SET tenant.derived_revision = 0, tenant.lease_holder = null, tenant.lease_until = null
WITH tenant
UNWIND $tokens AS properties
CREATE (token:Token)-[:OPENS]->(tenant)
SET token = properties
