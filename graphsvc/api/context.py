"""Authenticates requests, and defines the per-request context that GraphQL resolvers receive."""

from collections.abc import Callable, Hashable, Mapping
from typing import Any

import strawberry
from anyio import to_thread
from msgspec.structs import replace
from starlette.requests import HTTPConnection
from strawberry.dataloader import DataLoader

from graphsvc.domain.access import Role
from graphsvc.domain.errors import InvalidInputError
from graphsvc.pipeline.service import Service
from graphsvc.safety.callers import Caller

MAX_PAGE_SIZE = 1000


async def run_in_thread[*Arguments, T](function: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
    return await to_thread.run_sync(function, *arguments)


def get_bearer_token(request: HTTPConnection) -> str:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


async def authenticate_token(service: Service, token: str) -> Caller:
    return service.tokens.get_cached_caller(token) or await run_in_thread(service.tokens.authenticate, token)


async def authenticate(service: Service, request: HTTPConnection) -> Caller:
    """Return the caller for the bearer token. MCP requests and those marked `graphsvc-as-agent` get the agent role."""
    caller = await authenticate_token(service, get_bearer_token(request))
    is_agent_request = request.scope["path"] == "/mcp" or "graphsvc-as-agent" in request.headers
    return replace(caller, role=Role.AGENT) if is_agent_request else caller


class Context:
    """The caller and tenant of one GraphQL request, and its data loaders."""

    def __init__(self, service: Service, caller: Caller) -> None:
        self.service = service
        self.caller = caller
        self.tenant = service.get_tenant(caller.tenant)
        self._batch_loaders: dict[Hashable, DataLoader[str, Any]] = {}

    async def load_batched[T, *Arguments](
        self, fetch: Callable[[list[str], *Arguments], Mapping[str, T]], identifier: str, *arguments: *Arguments
    ) -> T | None:
        """Return the value of `identifier` from one `fetch(ids, *arguments)` call for all the ids of a page."""

        async def load_batch(ids: list[str]) -> list[T | None]:
            values = await to_thread.run_sync(lambda: fetch(ids, *arguments))
            return list(map(values.get, ids))

        if (fetch, arguments) not in self._batch_loaders:
            self._batch_loaders[fetch, arguments] = DataLoader(load_batch)
        loader: DataLoader[str, T | None] = self._batch_loaders[fetch, arguments]
        return await loader.load(identifier)


Info = strawberry.Info[Context, None]


def validate_page_size(first: int | None, default: int, name: str = "first") -> int:
    """Return `first`, or `default` if it is None. `name` is the argument to name in the error."""
    if first is not None and not 0 <= first <= MAX_PAGE_SIZE:
        raise InvalidInputError(f"`{name}` must be from 0 to {MAX_PAGE_SIZE:,}, got {first:,}.")
    return default if first is None else first
