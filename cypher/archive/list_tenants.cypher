CALL () { MATCH (token:Token) WHERE token.hash IS NOT NULL RETURN collect(properties(token)) AS tokens }
MATCH (tenant:Tenant)
WHERE tenant.name IS NOT NULL
RETURN properties(tenant) AS properties, [token IN tokens WHERE token.tenant = tenant.name] AS tokens
