UNWIND $rows AS row
MERGE (cluster:Cluster {tenant: $tenant, id: row.id})
SET cluster += row.properties, cluster.digest = row.digest, cluster.session_ids = null
WITH cluster, row
CALL (cluster) { MATCH (cluster)-[old:RECURS_IN]->() DELETE old }
UNWIND row.projects AS project_row
MATCH (project:Project {tenant: $tenant, id: project_row.id})
CREATE (cluster)-[:RECURS_IN {sessions: project_row.sessions}]->(project)
