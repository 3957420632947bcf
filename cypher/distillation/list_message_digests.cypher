UNWIND $owners AS id
MATCH (:Session {tenant: $tenant, id: id})<-[:SENT_IN]-(message:Message)
RETURN message.id AS id, message.digest AS digest
