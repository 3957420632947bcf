// Only an id that no cluster has now scans `former_ids`. A `WHERE` would let the planner scan before it filters.
UNWIND $ids AS id
OPTIONAL MATCH (current:Cluster {tenant: $tenant, id: id})
WITH id, current.rank IS NOT NULL AS is_current
CALL (id, is_current) {
  WITH id WHERE is_current
  RETURN id AS value
  UNION ALL
  UNWIND CASE WHEN is_current THEN [] ELSE [id] END AS former_id
  MATCH (cluster:Cluster {tenant: $tenant}) WHERE cluster.rank > '' AND former_id IN cluster.former_ids
  RETURN cluster.id AS value
}
RETURN id, value
