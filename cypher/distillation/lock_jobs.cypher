// The first `SET` locks the tenant. A job outlives its lease for a while, so that a late answer still counts.
MATCH (tenant:Tenant {name: $tenant})
SET tenant.tenant = $tenant
WITH tenant
MATCH (job:DistillationJob {tenant: $tenant})
WHERE job.leased_until < datetime() - duration({seconds: $retention_seconds})
DELETE job
