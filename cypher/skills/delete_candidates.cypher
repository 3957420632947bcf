UNWIND $ids AS id
MATCH (candidate:Candidate {tenant: $tenant, id: id})
OPTIONAL MATCH (candidate)-[:CACHED_AS]->(cached)
DETACH DELETE cached, candidate
