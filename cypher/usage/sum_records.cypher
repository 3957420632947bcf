// Sums the records that lie within the period and within one local day, at any UTC offset of the time zone.
// Each other record is a row by itself, with its events. `counts` is in the order of the fields of `TokenCounts`.
MATCH (usage:Usage {tenant: $tenant})
WHERE usage.day >= $first_day AND usage.day <= $last_day AND ($project IS NULL OR usage.project = $project)
WITH usage, (usage.first_millisecond + $min_offset) / 86400000 AS local_day
WITH usage, local_day, CASE
  WHEN usage.first_millisecond < $since OR usage.last_millisecond >= $until
    OR local_day <> (usage.last_millisecond + $max_offset) / 86400000 THEN usage.id
END AS partial_id
WHERE partial_id IS NULL OR (usage.last_millisecond >= $since AND usage.first_millisecond < $until)
RETURN local_day, partial_id, usage.tokens_without_detail > 0 AS lacks_detail,
       usage.project AS project, usage.model AS model, usage.agent AS agent, usage.author AS author,
       [sum(usage.input_tokens), sum(usage.output_tokens), sum(usage.cache_read_tokens), sum(usage.cache_write_tokens),
        sum(usage.tokens_without_detail), sum(usage.unpriced_tokens), sum(usage.dollars),
        sum(usage.request_count), sum(usage.priced_request_count)] AS counts,
       max(usage.last_millisecond) AS last_millisecond, collect(DISTINCT usage.root_id) AS root_ids,
       collect(CASE WHEN partial_id IS NOT NULL THEN usage.events END) AS partial_events
