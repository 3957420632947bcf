CREATE (job:DistillationJob {tenant: $tenant, id: $id})
SET job.name = $id + ' ' + $kind, job.kind = $kind, job.evidence_ids = $evidence_ids,
    job.created_at = datetime.realtime(), job.leased_until = datetime() + duration({seconds: $seconds})
RETURN job.leased_until.epochMillis / 1000.0 AS leased_until
