MATCH (bucket:Bucket {tenant: $tenant})
WHERE bucket.id IS NOT NULL AND bucket.is_persistent
RETURN bucket {.id, .name, .data, .is_persistent} AS row
