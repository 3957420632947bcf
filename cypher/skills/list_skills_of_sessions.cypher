UNWIND $ids AS id
MATCH (:Session {tenant: $tenant, id: id})<-[:IN_SESSION]-(:Episode)<-[:FROM_EPISODE]-(:Trace)-[:INSTANCE_OF]->(cluster)
WITH DISTINCT cluster
MATCH (skill:Skill)-[:COMPILED_FROM]->(cluster)
RETURN skill.id AS id
