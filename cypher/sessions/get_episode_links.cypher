// The clusters are returned whole, which saves each search two further queries.
UNWIND $ids AS id
MATCH (episode:Episode {tenant: $tenant, id: id})
WITH id, episode, COLLECT {
  MATCH (episode)<-[:FROM_EPISODE]-(:Trace)-[:INSTANCE_OF]->(cluster:Cluster)
  RETURN DISTINCT cluster ORDER BY cluster.rank
} AS clusters
RETURN id, {
  clusters: COLLECT {
    UNWIND clusters AS cluster
    MATCH (listed:Cluster {tenant: $tenant, id: coalesce(cluster.same_as, cluster.id)}) WHERE listed.rank IS NOT NULL
    WITH DISTINCT listed
    RETURN listed {.*, sort_keys: null, owned_actions: null, request_terms: null, former_ids: null}
  },
  pitfall_ids: COLLECT { MATCH (episode)<-[:SEEN_IN]-(pitfall:Pitfall) RETURN DISTINCT pitfall.id AS pitfall_id ORDER BY pitfall_id },
  skill_ids: COLLECT {
    UNWIND clusters AS cluster
    MATCH (cluster)<-[:COMPILED_FROM]-(skill:Skill {status: 'active'})
    RETURN DISTINCT skill.id
  }
} AS value
