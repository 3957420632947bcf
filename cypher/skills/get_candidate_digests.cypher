UNWIND $owners AS id
MATCH (candidate:Candidate {tenant: $tenant, id: id})
RETURN id, candidate.digest AS digest
