// Gives up to $limit traces of formats 1 and 2 the properties by which they are looked up. `rank` is as in
// `recurrence/rows.py`. They are stale, since they lack the properties from which skills are compiled.
MATCH (tenant:Tenant)
WHERE tenant.name IS NOT NULL
MATCH (trace:Trace {tenant: tenant.name})
WHERE trace.id IS NOT NULL AND trace.rank IS NULL
MATCH (cluster)<-[:INSTANCE_OF]-(trace)-[:FROM_EPISODE]->(episode)-[:IN_SESSION]->(session)
WITH trace, cluster, episode, session LIMIT $limit
WITH *, CASE WHEN trace.started_at.epochMillis > 0 THEN trace.started_at.epochMillis ELSE 0 END AS milliseconds
SET trace.cluster_id = cluster.id, trace.session_id = session.id, trace.root_id = session.root_id,
    trace.project = head([(session)-[:IN_PROJECT]->(project) | project.id]),
    trace.rank = toString(999999999999999 - milliseconds) + '.' + episode.id + '.' + trace.id,
    trace.digest = 'stale'
RETURN count(*) AS trace_count
