MATCH (pitfall:Pitfall {tenant: $tenant})
WHERE pitfall.group IS NOT NULL
RETURN pitfall.group AS group
