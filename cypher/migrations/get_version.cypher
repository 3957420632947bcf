OPTIONAL MATCH (format:GraphFormat {name: 'graphsvc'})
RETURN coalesce(format.version, 0) AS version
