UNWIND $ids AS id
MATCH (cluster:Cluster {tenant: $tenant, id: id})
WHERE cluster.rank IS NOT NULL
RETURN id, cluster {
  .id, .kind, .title, .same_as,
  steps: [index IN range(0, size(cluster.actions) - 1) | {action: cluster.actions[index], optional: cluster.optional[index]}],
  request_terms: coalesce(cluster.request_terms, []), owned_actions: coalesce(cluster.owned_actions, [])
} AS value
