"""Client operations on credentials: access tokens and workbench sign-in links."""

from typing import TypedDict
from urllib.parse import quote

from graphsvc.client.connection import Connection, Document


class IssuedToken(TypedDict):
    id: str
    tenant: str
    role: str
    label: str | None
    createdAt: str | None
    revokedAt: str | None


TOKENS = Document[list[IssuedToken]](
    "query($tenant: String) { tokens(tenant: $tenant) { id tenant role label createdAt revokedAt } }"
)

CREATE_TOKEN = Document[str]("""
mutation($tenant: String!, $role: Role!, $label: String) {
  createToken(tenant: $tenant, role: $role, label: $label)
}""")

REVOKE_TOKEN = Document[bool]("mutation($id: ID!) { revokeToken(id: $id) }")


class TokenOperations(Connection):
    def tokens(self, tenant: str | None = None) -> list[IssuedToken]:
        """Return the metadata of the tokens of `tenant`, or of all tenants."""
        return self._query_field(TOKENS, tenant=tenant)

    def create_token(self, tenant: str, role: str, label: str | None = None) -> str:
        """Return a new token. `tenant` is created if it does not exist."""
        return self._query_field(CREATE_TOKEN, tenant=tenant, role=role, label=label)

    def revoke_token(self, token_id: str) -> None:
        self._query_field(REVOKE_TOKEN, id=token_id)

    def sign_in_link(self, *, by: str | None = None, read_only: bool = False) -> str:
        """Return a single-use URL that signs in to the workbench. `by` is stored with the decisions made there.

        With `read_only`, the browser gets the agent role, whatever the role of the token.
        """
        response = self._transport.request(f"/sign-ins?by={quote(by or '')}{'&read_only' * read_only}", b"")
        return f"{self.url}{response['path']}"
