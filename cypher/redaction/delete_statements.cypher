UNWIND $ids AS id
MATCH (statement:Statement {tenant: $tenant, id: id})
DETACH DELETE statement
