MATCH (cluster:Cluster {tenant: $tenant}) WHERE cluster.id IS NOT NULL
RETURN cluster.id AS id
