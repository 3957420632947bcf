UNWIND $owners AS id
MATCH (skill:Skill {tenant: $tenant, id: id})
RETURN id, skill.digest AS digest
