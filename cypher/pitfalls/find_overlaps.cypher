// Counts the sightings of each group that another stored pitfall has too. A pitfall from before graph format 3 has no
// group, and its error line may have been extracted differently.
UNWIND $rows AS row
MATCH (:Episode {tenant: $tenant, id: row.episode})<-[failure:SEEN_IN]-(pitfall:Pitfall)
WHERE coalesce(pitfall.group, '') <> row.group
  AND (failure.error = row.error OR pitfall.group IS NULL AND failure.command = row.command)
WITH row.group AS group, pitfall, count(DISTINCT failure) AS overlap
RETURN group, overlap, pitfall {.id, .group, .action, .former_ids, .advice_digest} AS pitfall
