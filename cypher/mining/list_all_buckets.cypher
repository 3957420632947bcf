// Returns no row if the tenant has `$limit` buckets or more, and then reads none of their data.
MATCH (bucket:Bucket {tenant: $tenant})
WHERE bucket.id IS NOT NULL
WITH bucket LIMIT $limit
WITH collect(bucket) AS buckets
WHERE size(buckets) < $limit
RETURN [bucket IN buckets WHERE bucket.data IS NOT NULL | [bucket.id, bucket.data]] AS buckets
