// A cluster with neither a refusal nor a candidate has a decision.
MATCH (cluster:Cluster {tenant: $tenant})
WHERE cluster.rank > '' AND cluster.same_as IS NULL AND NOT cluster.generic AND cluster.successes >= $min_sessions
  AND ($project IS NULL OR EXISTS { (cluster)-[:RECURS_IN]->(:Project {id: $project}) })
WITH cluster ORDER BY cluster.tenant, cluster.rank LIMIT $limit
CALL (cluster) {
  MATCH (cluster)-[recurs:RECURS_IN]->(project)
  RETURN project.id AS project, recurs.sessions AS session_count ORDER BY session_count DESC, project LIMIT 1
}
CALL (cluster, project) {
  MATCH (trace:Trace {tenant: $tenant, cluster_id: cluster.id}) WHERE trace.rank > ''
  WITH trace ORDER BY trace.tenant, trace.cluster_id, trace.rank LIMIT $max_runs
  WITH trace WHERE trace.verdict = 'success' AND trace.project = project
  RETURN count(DISTINCT trace.root_id) AS success_count
}
WITH * WHERE success_count >= $min_sessions AND ($project IS NULL OR project = $project)
OPTIONAL MATCH (candidate:Candidate {tenant: $tenant, id: cluster.id})
RETURN cluster.id AS id, project, session_count, cluster.actions AS actions, cluster.optional AS optional,
  (candidate IS NULL AND cluster.refusal IS NULL)
    OR coalesce(candidate.written_by, candidate.covered_by, candidate.recompiles) IS NOT NULL
    OR EXISTS { (:Statement {tenant: $tenant, id: 'receipt-' + cluster.id}) } AS is_settled
