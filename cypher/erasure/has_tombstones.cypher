RETURN EXISTS { MATCH (tombstone:Tombstone {tenant: $tenant}) WHERE tombstone.id IS NOT NULL } AS found
