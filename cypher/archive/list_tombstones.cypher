MATCH (tombstone:Tombstone {tenant: $tenant})
WHERE tombstone.id IS NOT NULL
RETURN tombstone.id AS id
