UNWIND $rows AS row
MERGE (bucket:Bucket {tenant: $tenant, id: row.id})
SET bucket += row
WITH bucket, row WHERE row.data IS NULL
DELETE bucket
