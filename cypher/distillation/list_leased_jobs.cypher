MATCH (job:DistillationJob {tenant: $tenant})
WHERE job.leased_until > datetime()
RETURN job.id AS id, job.kind AS kind, job.evidence_ids AS evidence_ids,
       job.leased_until.epochMillis / 1000.0 AS leased_until
ORDER BY leased_until
