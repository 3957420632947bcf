MATCH (cluster:Cluster {tenant: $tenant}) WHERE cluster.rank > '' AND cluster.same_as IN $ids
RETURN cluster.id AS id
