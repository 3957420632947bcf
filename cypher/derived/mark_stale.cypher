// No row has the digest 'stale', so the next consolidation rewrites or deletes each node. It stays readable until then.
CALL () {
  MATCH (n:Project {tenant: $tenant}) WHERE n.id IS NOT NULL RETURN n
  UNION ALL MATCH (n:Entity {tenant: $tenant}) WHERE n.id IS NOT NULL RETURN n
  UNION ALL MATCH (n:Episode {tenant: $tenant}) WHERE n.id IS NOT NULL RETURN n
  UNION ALL MATCH (n:Usage {tenant: $tenant}) WHERE n.id IS NOT NULL RETURN n
  UNION ALL MATCH (n:Cluster {tenant: $tenant}) WHERE n.id IS NOT NULL RETURN n
  UNION ALL MATCH (n:Trace {tenant: $tenant}) WHERE n.id IS NOT NULL RETURN n
  UNION ALL MATCH (n:Pitfall {tenant: $tenant}) WHERE n.id IS NOT NULL RETURN n
  UNION ALL MATCH (n:Prerequisite {tenant: $tenant}) WHERE n.id IS NOT NULL RETURN n
  UNION ALL MATCH (n:Candidate {tenant: $tenant}) WHERE n.id IS NOT NULL RETURN n
  UNION ALL MATCH (n:Skill {tenant: $tenant}) WHERE n.id IS NOT NULL RETURN n
  UNION ALL MATCH (n:Message {tenant: $tenant}) WHERE n.id IS NOT NULL RETURN n
  UNION ALL MATCH (n:Rule {tenant: $tenant}) WHERE n.id IS NOT NULL RETURN n
}
WITH n WHERE coalesce(n.digest, '') <> 'stale'
WITH n LIMIT $limit
SET n.digest = 'stale',
    n.links_digest = CASE WHEN n:Entity AND EXISTS { (n)-[:DEPENDS_ON]->() } OR n.links_digest IS NOT NULL THEN 'stale' END
RETURN count(n) AS node_count
