MATCH (token:Token)
WHERE token.hash IS NOT NULL AND ($tenant IS NULL OR token.tenant = $tenant)
RETURN left(token.hash, $id_length) AS id, token.tenant AS tenant, token.role AS role, token.label AS label,
       token.created_at AS created_at, token.revoked_at AS revoked_at
ORDER BY tenant, created_at, id
