UNWIND $ids AS id
MATCH (pitfall:Pitfall {tenant: $tenant, id: id})
RETURN pitfall {.id, .group, .action, .former_ids, .advice_digest} AS pitfall
