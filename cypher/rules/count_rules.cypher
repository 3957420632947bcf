MATCH (rule:Rule {tenant: $tenant})
WHERE rule.rank > '' AND rule.status = $status AND ($project IS NULL OR rule.projects = [] OR $project IN rule.projects)
RETURN count(rule) AS count
