UNWIND $ids AS id
MATCH (:Episode {tenant: $tenant, id: id})-[:IN_SESSION]->(:Session)-[:IN_PROJECT]->(project:Project)
RETURN id, project.name AS value
