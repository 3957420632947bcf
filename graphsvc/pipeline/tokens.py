"""Issues, authenticates and revokes tokens. Callers are cached, so that a hook does not wait for Neo4j."""

import re
import secrets

from graphsvc.domain.access import Role
from graphsvc.domain.errors import ForbiddenError, InvalidInputError, NotFoundError, UnauthenticatedError
from graphsvc.safety import redact
from graphsvc.safety.callers import Caller
from graphsvc.storage.database import Database
from graphsvc.storage.token_repository import (
    TokenRecord,
    add_token,
    compute_token_id,
    find_caller,
    find_invalid_tokens,
    list_tokens,
    revoke_token,
)

OWNER_TENANT = "default"
OWNER = Caller(OWNER_TENANT, Role.OWNER)
MAX_LABEL_LENGTH = 100

_TENANT_NAME = re.compile(r"[\w][\w.@ -]{0,63}")


class TokenService:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._callers: dict[str, Caller] = {}
        self._owner_token_id = ""

    def register_owner(self, stored_token: str) -> str:
        """Register and return this server's owner token: `stored_token`, or a new one if that is empty or revoked."""
        token = stored_token or _generate_token()
        add_token(self._database, token, OWNER, "a server's owner")
        if find_caller(self._database, token) is None:
            return self.register_owner("")
        self._owner_token_id = compute_token_id(token)
        return token

    def get_cached_caller(self, token: str) -> Caller | None:
        return self._callers.get(token)

    def authenticate(self, token: str) -> Caller:
        caller = find_caller(self._database, token) if token else None
        if caller is None:
            raise UnauthenticatedError(
                "This needs a token of this service that has not been revoked, sent as `Authorization: Bearer TOKEN`."
            )
        self._callers[token] = caller
        return caller

    def create(self, caller: Caller, grantee: Caller, label: str | None = None) -> str:
        _require_owner(caller, "create a token")
        if not _TENANT_NAME.fullmatch(grantee.tenant):
            raise InvalidInputError("A tenant's name has up to 64 letters, digits, spaces and any of `_ . @ -`.")
        if label and (len(label) > MAX_LABEL_LENGTH or not label.isprintable()):
            raise InvalidInputError(f"A token's label is one line of up to {MAX_LABEL_LENGTH} characters.")
        token = _generate_token()
        add_token(self._database, token, grantee, label and redact(label))
        return token

    def list_tokens(self, caller: Caller, tenant: str | None) -> list[TokenRecord]:
        _require_owner(caller, "list tokens")
        return list_tokens(self._database, tenant)

    def revoke(self, caller: Caller, token_id: str) -> None:
        _require_owner(caller, "revoke a token")
        if token_id == self._owner_token_id:
            raise ForbiddenError(
                "That is this server's owner token. To replace it, delete `owner-token` in its GRAPHSVC_HOME, "
                "restart it, and then revoke the old one."
            )
        if token_id == caller.token_id:
            raise ForbiddenError("A token cannot revoke itself. Use another owner's token.")
        if not revoke_token(self._database, token_id):
            raise NotFoundError("No token has that id. `graphsvc token list` shows the ids.")
        self.drop_revoked()

    def drop_revoked(self) -> None:
        for token in find_invalid_tokens(self._database, list(self._callers)):
            self._callers.pop(token, None)


def _require_owner(caller: Caller, purpose: str) -> None:
    caller.require_role(Role.OWNER, purpose)
    if caller.tenant != OWNER_TENANT:
        raise ForbiddenError(f"Only an owner of the `{OWNER_TENANT}` tenant may {purpose}.")


def _generate_token() -> str:
    return f"gsvc_{secrets.token_urlsafe(32)}"
