"""Builds the addresses of workbench pages. Each keeps the project and the period of the current page."""

from collections.abc import Mapping
from urllib.parse import quote, urlencode

ROOT = "/workbench"
SCOPE_PARAMETERS = ("project", "since", "until")


class Addresses:
    def __init__(self, query: Mapping[str, str]) -> None:
        self._query = query
        self.scope = {name: query[name] for name in SCOPE_PARAMETERS if query.get(name)}
        self._scope_query = _format_query(self.scope)

    def build_url(self, section: str, identifier: str | None = None, /, **parameters: object) -> str:
        """Return the address of a list, or of its item `identifier`. A parameter that is None is removed."""
        path = f"{ROOT}/{section}/{quote(identifier, safe='')}" if identifier else f"{ROOT}/{section}"
        return path + (_format_query(self.scope | parameters) if parameters else self._scope_query)

    def update_url(self, **changes: object) -> str:
        """Return the address of the current page with `changes` to its query."""
        return _format_query({**self._query, **changes}) or "?"


def _format_query(parameters: Mapping[str, object]) -> str:
    query = urlencode({name: value for name, value in parameters.items() if value not in (None, "")})
    return query and f"?{query}"
