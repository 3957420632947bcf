"""`POST /hooks/AGENT`. It runs twice per tool call, so it is a plain ASGI app that bypasses Starlette's router."""

from functools import lru_cache
from urllib.parse import parse_qsl

import msgspec
from starlette.requests import Request
from starlette.types import Receive, Scope, Send

from graphsvc.api.context import authenticate
from graphsvc.api.hooks.events import DIALECTS, EVENT_DECODER, Dialect
from graphsvc.api.hooks.imports import ImportQueue
from graphsvc.api.hooks.replay import CallReplayer
from graphsvc.api.hooks.responses import SESSION_END, HookOptions, build_response
from graphsvc.api.request_bodies import read_body
from graphsvc.config.exception_logging import log_unexpected_error
from graphsvc.config.hook_files import PROBE_EVENT, PROBE_RESPONSE
from graphsvc.config.notices import NOTICE_EVENTS
from graphsvc.domain.errors import GraphsvcError, InvalidInputError
from graphsvc.logs.decoding import decode_json
from graphsvc.pipeline.service import Service
from graphsvc.pipeline.tokens import OWNER_TENANT

HOOK_PATHS = {f"/hooks/{agent}": dialect for agent, dialect in DIALECTS.items()}


class HookRoute:
    """Once the token and options are valid, always responds with 200, so that an error never interrupts the agent."""

    def __init__(self, service: Service, import_queue: ImportQueue) -> None:
        self._service = service
        self._import_queue = import_queue
        self._replayer = CallReplayer()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, dialect = Request(scope, receive), HOOK_PATHS[scope["path"]]
        caller = await authenticate(self._service, request)
        options = _parse_options(scope["query_string"])
        try:
            response = await self._handle_event(scope, caller.tenant, dialect, options, await read_body(request))
        except GraphsvcError:
            response = dialect.empty_response
        headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(response))]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send({"type": "http.response.body", "body": response})

    async def _handle_event(
        self, scope: Scope, tenant: str, dialect: Dialect, options: HookOptions, body: bytes
    ) -> bytes:
        event = decode_json(EVENT_DECODER, body)
        if event.hook_event_name == PROBE_EVENT:
            return PROBE_RESPONSE
        is_local_owner = _is_local_owner(scope, tenant)
        if event.hook_event_name == SESSION_END and is_local_owner:
            self._import_queue.enqueue(event.transcript_path)
        try:
            preflight = self._service.get_tenant(tenant).preflight
            if is_local_owner:
                await self._replayer.replay_missed_calls(event, preflight)
            response = build_response(
                event, dialect, options, preflight, lambda: is_local_owner and self._service.was_started_by_hook()
            )
        except Exception as error:
            if not isinstance(error, GraphsvcError):
                log_unexpected_error(error)
            response = None
        if is_local_owner and event.hook_event_name in NOTICE_EVENTS:
            response = (response or {}) | self._service.notices.take()
        return msgspec.json.encode(response) if response else dialect.empty_response


def _is_local_owner(scope: Scope, tenant: str) -> bool:
    """Whether the request came through the private Unix socket (no port). Only then may it name a file to read."""
    return tenant == OWNER_TENANT and scope["server"][1] is None


@lru_cache(maxsize=256)
def _parse_options(query: bytes) -> HookOptions:
    try:
        return msgspec.convert(dict(parse_qsl(query.decode("latin-1"))), HookOptions, strict=False)
    except msgspec.ValidationError as error:
        raise InvalidInputError(f"Invalid hook option (`machine`, `hold` or `budget`): {error}") from error
