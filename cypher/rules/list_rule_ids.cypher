MATCH (rule:Rule {tenant: $tenant})
WHERE rule.id IS NOT NULL
RETURN rule.id AS id
