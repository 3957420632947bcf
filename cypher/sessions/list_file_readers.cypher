// $lucene_query selects the episodes that read a file named $file_name in any directory.
CALL db.index.fulltext.queryNodes('episode_terms', $lucene_query) YIELD node AS episode
WHERE episode.tenant = $tenant
MATCH (episode)-[:IN_SESSION]->(session:Session)-[:IN_PROJECT]->(project:Project)
WHERE $project IS NULL OR project.name = $project
UNWIND [path IN episode.read_paths WHERE '/' + path ENDS WITH '/' + $file_name] AS path
RETURN path, collect(DISTINCT session.id) AS session_ids
