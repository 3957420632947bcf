UNWIND $ids AS id
MERGE (tombstone:Tombstone {tenant: $tenant, id: id})
SET tombstone.name = 'forgotten'
