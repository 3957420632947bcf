UNWIND $rows AS row
MERGE (cluster:Cluster {tenant: $tenant, id: row.id})
ON CREATE SET cluster.name = row.name
