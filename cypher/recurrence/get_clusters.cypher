UNWIND $ids AS id
MATCH (cluster:Cluster {tenant: $tenant, id: id})
WHERE cluster.rank IS NOT NULL
RETURN id, properties(cluster) AS value
