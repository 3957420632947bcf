// Any job's prompt may have shown the forgotten text, which a later answer could paraphrase.
MATCH (job:DistillationJob {tenant: $tenant})
WHERE job.id IS NOT NULL
DELETE job
