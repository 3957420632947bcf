MATCH (token:Token)
WHERE token.hash IN $hashes AND token.revoked_at IS NULL
RETURN token.hash AS hash
