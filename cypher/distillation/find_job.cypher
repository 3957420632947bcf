MATCH (job:DistillationJob {tenant: $tenant, id: $id})
RETURN job.id AS id, job.kind AS kind, job.evidence_ids AS evidence_ids,
       CASE WHEN job.leased_until > datetime() THEN job.leased_until.epochMillis / 1000.0 END AS leased_until
