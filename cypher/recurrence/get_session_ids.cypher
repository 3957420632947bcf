UNWIND $ids AS id
MATCH (cluster:Cluster {tenant: $tenant, id: id})
RETURN id, COLLECT {
  MATCH (cluster)<-[:INSTANCE_OF]-(trace)-[:FROM_EPISODE]->()-[:IN_SESSION]->(session)
  WHERE ($since IS NULL OR trace.started_at.epochMillis / 1000.0 >= $since)
    AND ($until IS NULL OR trace.started_at.epochMillis / 1000.0 < $until)
    AND ($project IS NULL OR EXISTS { (session)-[:IN_PROJECT]->(project WHERE project.id = $project) })
  RETURN DISTINCT session.root_id AS root_id ORDER BY root_id
} AS value
