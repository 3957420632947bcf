"""The base class of `Client`: sends GraphQL documents, and raises the service's errors as domain errors."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self, cast

from graphsvc.client.transport import Transport, build_error


class Document[Result](str):
    """A GraphQL operation that selects one root field, whose value has the type `Result`.

    `Result` is written by hand, because building it from the schema would load graphql-core in every command.
    tests/client/test_documents.py compares it with the schema and the selection.
    """

    def __new__(cls, operation: str, *fragments: str) -> Self:
        return super().__new__(cls, "\n".join((operation, *fragments)))


class Connection:
    TIMEOUT = 1800.0
    """Seconds to wait for a response: long enough for the first consolidation of a very large history."""

    def __init__(
        self, url: str, token: str | None = None, timeout: float = TIMEOUT, *, identity_key_file: Path | None = None
    ) -> None:
        """With `identity_key_file`, nothing is sent on a connection until the peer has proved that it has that key."""
        self._transport = Transport(url, token, timeout, identity_key_file)
        self.url = self._transport.url

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def as_agent(self) -> Self:
        """Restrict all later requests to the agent role, whatever the token's role."""
        self._transport.restrict_to_agent_role()
        return self

    def close(self) -> None:
        self._transport.close()

    def execute(self, document: str, variables: Mapping[str, object]) -> dict[str, Any]:
        """Return the whole GraphQL response, including `errors`."""
        body = json.dumps({"query": document, "variables": variables}).encode()
        return cast(dict[str, Any], self._transport.request("/graphql", body))

    def query(self, document: str, /, **variables: object) -> dict[str, Any]:
        """Return the response's `data`, or raise its first error. A variable that is None takes its default."""
        response = self.execute(document, {name: value for name, value in variables.items() if value is not None})
        raise_first_error(response)
        return cast(dict[str, Any], response["data"])

    def _query_field[Result](self, document: Document[Result], /, **variables: object) -> Result:
        """Return the value of the root field of `document`."""
        (value,) = self.query(document, **variables).values()
        return cast(Result, value)


def raise_first_error(response: Mapping[str, Any]) -> None:
    """Raise the first entry of `errors` in a GraphQL response, if there is one."""
    if errors := response.get("errors"):
        extensions = errors[0].get("extensions") or {}
        raise build_error(extensions.get("code"), errors[0]["message"])
