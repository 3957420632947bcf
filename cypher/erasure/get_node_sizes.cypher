// Estimates the memory needed to delete each node: its strings, and 500 bytes for each relationship.
CALL () {
  UNWIND coalesce($nodes.turns, []) AS id MATCH (n:Turn {tenant: $tenant, id: id}) RETURN n
  UNION ALL UNWIND coalesce($nodes.sessions, []) AS id MATCH (n:Session {tenant: $tenant, id: id}) RETURN n
  UNION ALL UNWIND coalesce($nodes.receipts, []) AS id MATCH (n:LogFile {tenant: $tenant, id: id}) RETURN n
  UNION ALL UNWIND coalesce($nodes.statements, []) AS id MATCH (n:Statement {tenant: $tenant, id: id}) RETURN n
  UNION ALL UNWIND coalesce($nodes.episodes, []) AS id MATCH (n:Episode {tenant: $tenant, id: id}) RETURN n
  UNION ALL UNWIND coalesce($nodes.usage, []) AS id MATCH (n:Usage {tenant: $tenant, id: id}) RETURN n
  UNION ALL UNWIND coalesce($nodes.traces, []) AS id MATCH (n:Trace {tenant: $tenant, id: id}) RETURN n
  UNION ALL UNWIND coalesce($nodes.clusters, []) AS id MATCH (n:Cluster {tenant: $tenant, id: id}) RETURN n
  UNION ALL UNWIND coalesce($nodes.pitfalls, []) AS id MATCH (n:Pitfall {tenant: $tenant, id: id}) RETURN n
  UNION ALL UNWIND coalesce($nodes.prerequisites, []) AS id MATCH (n:Prerequisite {tenant: $tenant, id: id}) RETURN n
  UNION ALL UNWIND coalesce($nodes.candidates, []) AS id MATCH (n:Candidate {tenant: $tenant, id: id}) RETURN n
  UNION ALL UNWIND coalesce($nodes.skills, []) AS id MATCH (n:Skill {tenant: $tenant, id: id}) RETURN n
  UNION ALL UNWIND coalesce($nodes.rules, []) AS id MATCH (n:Rule {tenant: $tenant, id: id}) RETURN n
  UNION ALL UNWIND coalesce($nodes.entities, []) AS id MATCH (n:Entity {tenant: $tenant, id: id}) RETURN n
  UNION ALL UNWIND coalesce($nodes.links, []) AS id MATCH (n:Entity {tenant: $tenant, id: id}) RETURN n
  UNION ALL UNWIND coalesce($nodes.mentions, []) AS id MATCH (n:Entity {tenant: $tenant, id: id}) RETURN n
  UNION ALL UNWIND coalesce($nodes.projects, []) AS id MATCH (n:Project {tenant: $tenant, id: id}) RETURN n
}
RETURN n.id AS id, reduce(total = 500 * COUNT { (n)--() }, key IN keys(n) | total + CASE
  WHEN n[key] IS :: STRING THEN size(n[key])
  WHEN n[key] IS :: LIST<STRING> THEN reduce(length = 0, item IN n[key] | length + size(item))
  ELSE 8
END) AS size
