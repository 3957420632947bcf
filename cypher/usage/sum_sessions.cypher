// `counts` is in the order of the fields of `TokenCounts`.
UNWIND $ids AS id
UNWIND [id] + COLLECT {
  MATCH (child:Session {tenant: $tenant, parent_id: id})
  WHERE $includes_subagents AND child.id <> id
    AND NOT EXISTS { (child)<-[:IN_SESSION]-(:Episode)<-[:PART_OF]-(:Turn {speaker: 'person'}) }
  RETURN child.id
} AS session_id
MATCH (usage:Usage {tenant: $tenant, session: session_id})
RETURN id,
       [sum(usage.input_tokens), sum(usage.output_tokens), sum(usage.cache_read_tokens), sum(usage.cache_write_tokens),
        sum(usage.tokens_without_detail), sum(usage.unpriced_tokens), sum(usage.dollars),
        sum(usage.request_count), sum(usage.priced_request_count)] AS counts
