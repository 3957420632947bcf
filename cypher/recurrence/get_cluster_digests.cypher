UNWIND $owners AS id
MATCH (cluster:Cluster {tenant: $tenant, id: id})
RETURN id, cluster.digest AS digest
