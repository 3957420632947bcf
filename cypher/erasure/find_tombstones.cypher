UNWIND $ids AS id
MATCH (:Tombstone {tenant: $tenant, id: id})
RETURN id
