// It matches nothing if `forget` has deleted the job.
MATCH (job:DistillationJob {tenant: $tenant, id: $id})
SET job.leased_until = datetime() + duration({seconds: $seconds})
RETURN job.leased_until.epochMillis / 1000.0 AS leased_until
