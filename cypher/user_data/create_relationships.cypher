UNWIND $rows AS row
MATCH (source) WHERE elementId(source) = row.source_id
MATCH (target) WHERE elementId(target) = row.target_id
CREATE (source)-[relationship:$(row.type)]->(target) SET relationship = row.properties
