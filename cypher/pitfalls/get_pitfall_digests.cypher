UNWIND $owners AS group
MATCH (pitfall:Pitfall {tenant: $tenant, group: group})
RETURN pitfall.id AS id, pitfall.digest AS digest
