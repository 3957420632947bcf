UNWIND $groups AS group
MATCH (pitfall:Pitfall {tenant: $tenant, group: group})
RETURN pitfall {.id, .group, .action, .former_ids, .advice_digest} AS pitfall
