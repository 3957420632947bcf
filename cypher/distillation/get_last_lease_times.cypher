MATCH (job:DistillationJob {tenant: $tenant})
WHERE job.id IS NOT NULL AND job.created_at IS NOT NULL
RETURN job.kind AS kind, max(job.created_at).epochMillis / 1000.0 AS created_at
