UNWIND $ids AS id
MATCH (cluster:Cluster {tenant: $tenant, id: id})
RETURN id, COLLECT {
  MATCH (cluster)-[recurs_in:RECURS_IN]->(project:Project)
  RETURN {name: project.name, sessions: recurs_in.sessions} ORDER BY recurs_in.sessions DESC, project.name
} AS value
