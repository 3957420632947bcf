UNWIND $rows AS row
MATCH (session:Session {tenant: $tenant, id: row.properties.session})
OPTIONAL MATCH (receipt:Statement {tenant: $tenant, id: 'receipt-' + row.id})
MERGE (message:Message {tenant: $tenant, id: row.id})
SET message += row.properties, message.digest = row.digest, message.sent_at = datetime(row.sent_at),
    message.rank = CASE WHEN receipt IS NULL THEN row.rank END
MERGE (message)-[:SENT_IN]->(session)
