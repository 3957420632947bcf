MATCH (token:Token {hash: $hash})
WHERE token.revoked_at IS NULL
RETURN token.tenant AS tenant, token.role AS role
