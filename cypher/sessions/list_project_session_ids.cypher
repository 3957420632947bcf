MATCH (:Project {tenant: $tenant, id: $project})<-[:IN_PROJECT]-(session:Session)
RETURN session.id AS id LIMIT $limit
