UNWIND $queries AS query
CALL db.index.fulltext.queryNodes('session_terms', query) YIELD node
WITH DISTINCT node WHERE node.tenant = $tenant AND node.name = $name
RETURN collect(node.key) AS keys
