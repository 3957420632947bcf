// A list is null if it would have the length that the caller expects, which means that nothing was deleted.
WITH COUNT { MATCH (n:Pitfall {tenant: $tenant}) WHERE n.index_version > 0 } AS pitfall_count,
     COUNT { MATCH (n:Prerequisite {tenant: $tenant}) WHERE n.index_version > 0 } AS prerequisite_count
RETURN CASE WHEN pitfall_count <> $pitfall_count THEN COLLECT {
  MATCH (n:Pitfall {tenant: $tenant}) WHERE n.index_version > 0 RETURN n.id
} END AS pitfall_ids, CASE WHEN prerequisite_count <> $prerequisite_count THEN COLLECT {
  MATCH (n:Prerequisite {tenant: $tenant}) WHERE n.index_version > 0 RETURN [n.project, n.action]
} END AS prerequisite_keys
