// The index's scores depend on every tenant's text, so each word is weighted by its rarity in this tenant's matches.
UNWIND split($words, ' ') AS word
WITH DISTINCT word
CALL db.index.fulltext.queryNodes('procedure_text', word) YIELD node
WHERE node.tenant = $tenant AND node.shelf IN $search_statuses
  AND ($project IS NULL OR node.projects = [] OR $project IN node.projects)
WITH word, collect(node) AS matches
UNWIND matches AS node
WITH node, sum(1 / log(1 + size(matches))) AS weight
ORDER BY weight DESC, size(node.procedure), node.id
LIMIT $limit
RETURN node.id AS id, node.procedure AS text,
  CASE WHEN node:Rule THEN node {
    .obeyed_before, .occasions_before, .obeyed_after, .occasions_after,
    content: head([(node)-[:CACHED_AS]->(cached) | cached.content])
  } END AS rule, CASE WHEN node:Skill THEN node.name END AS skill
