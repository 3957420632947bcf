// The digest of a refusal row is the reason itself.
UNWIND $rows AS row
MATCH (cluster:Cluster {tenant: $tenant, id: row.id})
SET cluster.refusal = row.digest
