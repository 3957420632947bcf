UNWIND $rows AS row
MATCH (:Entity {tenant: $tenant, id: row.id})-[mention:MENTIONS]-(other:Entity)
WHERE other.id IN row.others
DELETE mention
