UNWIND $owners AS id
MATCH (cluster:Cluster {tenant: $tenant, id: id})
WHERE cluster.refusal IS NOT NULL
RETURN id, cluster.refusal AS digest
