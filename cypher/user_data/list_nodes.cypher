// The nodes that a user added: those with none of graphsvc's labels.
MATCH (node) WHERE none(label IN labels(node) WHERE label IN $labels)
RETURN elementId(node) AS element_id, labels(node) AS labels, properties(node) AS properties
