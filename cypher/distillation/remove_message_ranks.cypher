UNWIND $ids AS id
MATCH (message:Message {tenant: $tenant, id: id})
REMOVE message.rank
