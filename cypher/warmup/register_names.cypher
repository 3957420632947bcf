// Neo4j invalidates a cached plan when a label, property key or relationship type that it references is first created.
CALL () { UNWIND $labels AS name CALL db.createLabel(name) FINISH }
CALL () { UNWIND $properties AS name CALL db.createProperty(name) FINISH }
CALL () { UNWIND $types AS name CALL db.createRelationshipType(name) FINISH }
