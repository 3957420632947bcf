// The fields of `RunMeasurement` for each trace, by root session. Traces from before graph format 3 lack some.
MATCH (cluster:Cluster {tenant: $tenant})<-[:INSTANCE_OF]-(trace:Trace)-[:FROM_EPISODE]->()-[:IN_SESSION]->(session),
      (session)-[:IN_PROJECT]->(project)
WHERE cluster.rank > ''
RETURN session.root_id AS root_id, collect([
  cluster.id, session.id, project.id, trace.started_at.epochMillis / 1000.0, trace.verdict, trace.seconds, trace.tokens,
  coalesce(trace.dollars, 0.0), coalesce(trace.unpriced_tokens, 0), coalesce(trace.avoidable_seconds, 0.0),
  coalesce(trace.avoidable_calls, 0), coalesce(trace.avoidable_tokens, 0)
]) AS runs
