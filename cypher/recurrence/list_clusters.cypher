// One page of the recurrence map, with the stored figures. `$order_index` 0 is the order of `rank`.
MATCH (cluster:Cluster {tenant: $tenant})
WHERE cluster.rank > $after_rank
  AND ($kind IS NULL OR cluster.kind = $kind) AND ($includes_duplicates OR cluster.same_as IS NULL)
  AND cluster.sessions >= $min_sessions AND ($min_first_seen IS NULL OR cluster.first_seen >= $min_first_seen)
  AND all(word IN $words WHERE toLower(cluster.title) CONTAINS word
                               OR any(action IN cluster.actions WHERE toLower(action) CONTAINS word))
// This order follows an index, so the scan stops after $scan_limit matches.
WITH cluster ORDER BY cluster.tenant, cluster.rank LIMIT $scan_limit
// A cluster of an older graph format has no `sort_keys` until it is derived again.
WITH cluster, coalesce(cluster.sort_keys[$order_index], cluster.rank) AS sort_key
WHERE sort_key > $after_key
WITH cluster, sort_key ORDER BY sort_key SKIP $offset LIMIT $limit
RETURN cluster {
  .id, .kind, .title, .rank, .same_as, .refusal, .actions, .optional, .sessions, .recurrence, .successes, .failures,
  .success_ratio, .minutes_spent, .saves_minutes, .avoidable_calls, .avoidable_tokens, .tokens, .first_seen, .last_seen,
  .weeks, .weekly_runs, sort_key, generic: coalesce(cluster.generic, false), dollars: coalesce(cluster.dollars, 0.0),
  unpriced_tokens: coalesce(cluster.unpriced_tokens, 0)
} AS cluster
