UNWIND $owners AS id
MATCH (prerequisite:Prerequisite {tenant: $tenant, id: id})
RETURN id, prerequisite.digest AS digest
