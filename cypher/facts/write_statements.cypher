UNWIND $rows AS row
MERGE (statement:Statement {tenant: $tenant, id: row.id})
SET statement += row, statement.revision = $revision, statement.at = datetime()
