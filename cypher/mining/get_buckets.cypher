UNWIND $ids AS id
MATCH (bucket:Bucket {tenant: $tenant, id: id})
RETURN id, bucket.data AS data
