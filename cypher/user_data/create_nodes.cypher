UNWIND $rows AS row
CREATE (node:$(row.labels)) SET node = row.properties
RETURN row.element_id AS source_id, elementId(node) AS copy_id
