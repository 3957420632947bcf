CREATE INDEX statement_subject IF NOT EXISTS FOR (n:Statement) ON (n.tenant, n.subject);
MATCH (statement:Statement)
WHERE any(tag IN ['decision', 'skill_outcome', 'rule_change', 'rule_outcome', 'muting']
          WHERE statement.content STARTS WITH '{"type":"' + tag + '"')
// In each of these types, the subject's id is the first field after the tag.
SET statement.subject = split(statement.content, '"')[7];
CALL db.awaitIndexes(120);
