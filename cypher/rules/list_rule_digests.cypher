UNWIND $owners AS id
MATCH (rule:Rule {tenant: $tenant, id: id})
RETURN id, rule.digest AS digest
