UNWIND $ids AS id
MATCH (:Statement {tenant: $tenant, id: id})
RETURN id
