// The current record of each skill and rule that is the subject of a statement after revision $after.
MATCH (statement:Statement {tenant: $tenant})
USING INDEX statement:Statement(tenant, revision)
WHERE statement.revision > $after AND statement.subject IS NOT NULL
WITH DISTINCT statement.subject AS id
OPTIONAL MATCH (:Skill {tenant: $tenant, id: id})-[:CACHED_AS]->(cached_skill)
OPTIONAL MATCH (rule:Rule {tenant: $tenant, id: id})
RETURN collect(cached_skill.content) AS skills, collect(rule {
  .obeyed_before, .occasions_before, .obeyed_after, .occasions_after,
  content: head([(rule)-[:CACHED_AS]->(cached) | cached.content])
}) AS rules
