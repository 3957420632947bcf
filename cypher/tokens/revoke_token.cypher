// The node stays, so that a server which still has the token in a file cannot add it again.
MATCH (token:Token)
WHERE token.hash STARTS WITH $id
SET token.revoked_at = coalesce(token.revoked_at, datetime())
RETURN token.hash AS hash
