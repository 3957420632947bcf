UNWIND $entity_ids AS id
MATCH (:Entity {tenant: $tenant, id: id})<-[:REFERS_TO]-(:Episode)-[:IN_SESSION]->(session:Session)
RETURN DISTINCT session.id AS id
