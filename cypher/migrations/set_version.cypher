MERGE (format:GraphFormat {name: 'graphsvc'})
SET format.version = CASE WHEN format.version > $version THEN format.version ELSE $version END
