UNWIND $owners AS id
MATCH (:Session {tenant: $tenant, id: id})<-[:IN_SESSION]-(episode:Episode)
RETURN episode.id AS id, episode.digest AS digest
