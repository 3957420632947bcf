// The clusters that may recur in the project and period.
MATCH (cluster:Cluster {tenant: $tenant})
WHERE cluster.rank > '' AND ($ids IS NULL OR cluster.id IN $ids) AND ($kind IS NULL OR cluster.kind = $kind)
  AND ($since IS NULL OR cluster.last_seen.epochMillis / 1000.0 >= $since)
  AND ($until IS NULL OR cluster.first_seen.epochMillis / 1000.0 < $until)
  AND all(word IN $words WHERE toLower(cluster.title) CONTAINS word
                               OR any(action IN cluster.actions WHERE toLower(action) CONTAINS word))
  AND ($project IS NULL OR EXISTS {
    (cluster)-[recurs_in:RECURS_IN WHERE recurs_in.sessions >= $min_sessions]->(project WHERE project.id = $project)
  })
RETURN cluster {
  .id, .kind, .title, .same_as, .refusal, .actions, .optional, generic: coalesce(cluster.generic, false)
} AS cluster
