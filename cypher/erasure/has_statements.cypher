RETURN EXISTS { MATCH (:Statement {tenant: $tenant, type: $type}) } AS found
