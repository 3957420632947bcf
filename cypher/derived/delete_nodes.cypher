CALL () {
  UNWIND coalesce($gone.skills, []) AS id
  MATCH (n:Skill {tenant: $tenant, id: id})-[:HAS_VERSION]->(version)
  OPTIONAL MATCH (version)<-[:ABOUT|OF]-(part)
  OPTIONAL MATCH (n)-[:CACHED_AS]->(cached)
  DETACH DELETE cached, part, version, n
}
CALL () { UNWIND coalesce($gone.messages, []) AS id MATCH (n:Message {tenant: $tenant, id: id}) DETACH DELETE n }
CALL () {
  UNWIND coalesce($gone.rules, []) AS id
  MATCH (n:Rule {tenant: $tenant, id: id})
  OPTIONAL MATCH (n)-[:CACHED_AS]->(cached)
  DETACH DELETE cached, n
}
CALL () {
  UNWIND coalesce($gone.candidates, []) AS id
  MATCH (n:Candidate {tenant: $tenant, id: id})
  OPTIONAL MATCH (n)-[:CACHED_AS]->(cached)
  DETACH DELETE cached, n
}
CALL () { UNWIND coalesce($gone.refusals, []) AS id MATCH (n:Cluster {tenant: $tenant, id: id}) SET n.refusal = null }
CALL () {
  UNWIND coalesce($gone.pitfalls, []) AS id
  MATCH (n:Pitfall {tenant: $tenant, id: id})
  OPTIONAL MATCH (n)-[:CACHED_AS]->(cached)
  DETACH DELETE cached, n
}
CALL () { UNWIND coalesce($gone.prerequisites, []) AS id MATCH (n:Prerequisite {tenant: $tenant, id: id}) DETACH DELETE n }
CALL () { UNWIND coalesce($gone.traces, []) AS id MATCH (n:Trace {tenant: $tenant, id: id}) DETACH DELETE n }
CALL () { UNWIND coalesce($gone.clusters, []) AS id MATCH (n:Cluster {tenant: $tenant, id: id}) DETACH DELETE n }
CALL () { UNWIND coalesce($gone.usage, []) AS id MATCH (n:Usage {tenant: $tenant, id: id}) DETACH DELETE n }
CALL () { UNWIND coalesce($gone.episodes, []) AS id MATCH (n:Episode {tenant: $tenant, id: id}) DETACH DELETE n }
CALL () { UNWIND coalesce($gone.episodes, []) AS id MATCH (n:EpisodeAnalysis {tenant: $tenant, id: id}) DELETE n }
CALL () {
  UNWIND coalesce($gone.links, []) AS id
  MATCH (n:Entity {tenant: $tenant, id: id})
  SET n.links_digest = null
  WITH n
  MATCH (n)-[link:DEPENDS_ON]->()
  DELETE link
}
CALL () { UNWIND coalesce($gone.entities, []) AS id MATCH (n:Entity {tenant: $tenant, id: id}) DETACH DELETE n }
CALL () { UNWIND coalesce($gone.projects, []) AS id MATCH (n:Project {tenant: $tenant, id: id}) DETACH DELETE n }
