// Lists what `derived/mark_stale` marked and no miner has written since. `kind` is a key of `derived/delete_nodes`.
MATCH (n:Skill {tenant: $tenant, digest: 'stale'}) WHERE n.id IS NOT NULL RETURN 'skills' AS kind, n.id AS id
UNION ALL MATCH (n:Message {tenant: $tenant, digest: 'stale'}) WHERE n.id IS NOT NULL RETURN 'messages' AS kind, n.id AS id
UNION ALL MATCH (n:Rule {tenant: $tenant, digest: 'stale'}) WHERE n.id IS NOT NULL RETURN 'rules' AS kind, n.id AS id
UNION ALL MATCH (n:Candidate {tenant: $tenant, digest: 'stale'}) WHERE n.id IS NOT NULL RETURN 'candidates' AS kind, n.id AS id
UNION ALL MATCH (n:Pitfall {tenant: $tenant, digest: 'stale'}) WHERE n.id IS NOT NULL RETURN 'pitfalls' AS kind, n.id AS id
UNION ALL MATCH (n:Prerequisite {tenant: $tenant, digest: 'stale'}) WHERE n.id IS NOT NULL RETURN 'prerequisites' AS kind, n.id AS id
UNION ALL MATCH (n:Trace {tenant: $tenant, digest: 'stale'}) WHERE n.id IS NOT NULL RETURN 'traces' AS kind, n.id AS id
UNION ALL MATCH (n:Cluster {tenant: $tenant, digest: 'stale'}) WHERE n.id IS NOT NULL RETURN 'clusters' AS kind, n.id AS id
UNION ALL MATCH (n:Usage {tenant: $tenant, digest: 'stale'}) WHERE n.id IS NOT NULL RETURN 'usage' AS kind, n.id AS id
UNION ALL MATCH (n:Episode {tenant: $tenant, digest: 'stale'}) WHERE n.id IS NOT NULL RETURN 'episodes' AS kind, n.id AS id
UNION ALL MATCH (n:Entity {tenant: $tenant, digest: 'stale'}) WHERE n.id IS NOT NULL RETURN 'entities' AS kind, n.id AS id
UNION ALL MATCH (n:Entity {tenant: $tenant, links_digest: 'stale'}) WHERE n.id IS NOT NULL RETURN 'links' AS kind, n.id AS id
