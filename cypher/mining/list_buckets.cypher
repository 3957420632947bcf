MATCH (bucket:Bucket {tenant: $tenant})
WHERE bucket.id > $start AND bucket.id < $end
WITH bucket ORDER BY bucket.tenant, bucket.id LIMIT $limit
RETURN bucket.id AS id, bucket.data AS data
