// The full-text index serves as an inverted index of keys, which needs no node for each call.
UNWIND $queries AS query
CALL db.index.fulltext.queryNodes('lineage_terms', query) YIELD node
WHERE node.tenant = $tenant
RETURN DISTINCT node.id AS id
