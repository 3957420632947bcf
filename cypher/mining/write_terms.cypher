// These are buckets, so that they are deleted with the rest of the mining state.
UNWIND $rows AS row
MERGE (bucket:Bucket {tenant: $tenant, id: row.id})
SET bucket += row, bucket.is_persistent = false
