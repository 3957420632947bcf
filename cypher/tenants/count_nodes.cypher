CALL () {
  MATCH (session:Session {tenant: $tenant}) WHERE session.id IS NOT NULL
  RETURN count(DISTINCT coalesce(session.root_id, session.id)) AS sessions
}
RETURN sessions,
  COUNT { MATCH (n:Project {tenant: $tenant}) WHERE n.id IS NOT NULL } AS projects,
  COUNT { MATCH (n:Turn {tenant: $tenant}) WHERE n.id IS NOT NULL } AS turns,
  COUNT { MATCH (n:Episode {tenant: $tenant}) WHERE n.id IS NOT NULL } AS episodes,
  COUNT { MATCH (n:Trace {tenant: $tenant}) WHERE n.id IS NOT NULL } AS traces,
  COUNT { MATCH (n:Cluster {tenant: $tenant}) WHERE n.id IS NOT NULL } AS clusters,
  COUNT { MATCH (n:Entity {tenant: $tenant}) WHERE n.id IS NOT NULL } AS entities,
  COUNT { MATCH (n:Pitfall {tenant: $tenant}) WHERE n.id IS NOT NULL } AS pitfalls
