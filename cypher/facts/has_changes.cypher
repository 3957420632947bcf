RETURN EXISTS { MATCH (session:Session {tenant: $tenant}) WHERE session.revision > $after }
    OR EXISTS { MATCH (tenant:Tenant {name: $tenant}) WHERE tenant.reset_revision > $after }
    OR EXISTS {
      MATCH (statement:Statement {tenant: $tenant})
      WHERE statement.revision > $after AND none(prefix IN $ignored_prefixes WHERE statement.content STARTS WITH prefix)
    } AS changed
