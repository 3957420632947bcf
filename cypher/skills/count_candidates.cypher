MATCH (candidate:Candidate {tenant: $tenant})
WHERE candidate.rank > '' AND ($project IS NULL OR candidate.projects = [] OR $project IN candidate.projects)
RETURN count(candidate) AS count
