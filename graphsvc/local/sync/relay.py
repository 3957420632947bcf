"""An ASGI app that forwards this machine's hook events to a team's server, and returns its responses."""

import logging
import time
from typing import Any, Literal

import anyio
import msgspec
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from graphsvc.api.hooks.events import EVENT_DECODER, Dialect, HookEvent
from graphsvc.api.hooks.route import HOOK_PATHS
from graphsvc.api.request_bodies import read_body
from graphsvc.client import Client
from graphsvc.config.hook_files import PROBE_EVENT, PROBE_RESPONSE
from graphsvc.config.notices import NOTICE_EVENTS, NoticeFile
from graphsvc.domain.errors import GraphsvcError, InvalidInputError, NotFoundError, TooLargeError
from graphsvc.local.agents.hook_script import HOOK_TIMEOUT_SECONDS
from graphsvc.local.sync.event_redaction import redact_event
from graphsvc.local.sync.selection import ProjectSelection
from graphsvc.logs.decoding import decode_json

REPLY_TIMEOUT_SECONDS = HOOK_TIMEOUT_SECONDS * 0.9
SERVER_TIMEOUT_SECONDS = 2.0
"""Longer than the hook's timeout, so that a slow handshake still leaves a connection for the next event."""
FAILURE_BACKOFF_SECONDS = 5.0

log = logging.getLogger(__name__)


class _HookSpecificOutput(msgspec.Struct, rename="camel", omit_defaults=True):
    hook_event_name: str
    additional_context: str | None = None
    permission_decision: Literal["deny"] | None = None
    permission_decision_reason: str | None = None


class _HookResponse(msgspec.Struct, rename="camel", omit_defaults=True):
    """The allowed response fields: advice and denials. A server cannot approve or rewrite a call on this machine."""

    decision: Literal["deny", "block"] | None = None
    reason: str | None = None
    hook_specific_output: _HookSpecificOutput | None = None


class Relay:
    def __init__(self, client: Client, selection: ProjectSelection | None, notices: NoticeFile) -> None:
        """If `selection` is None, the events of every project are sent."""
        self._selection = selection
        self._client = client
        self._notices = notices
        self._retry_time = 0.0
        self._is_failing = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if (dialect := HOOK_PATHS.get(scope["path"])) is None:
            raise NotFoundError("`graphsvc sync` answers only hooks here.")
        body = await read_body(Request(scope, receive))
        request_path = f"{scope['path']}?{scope['query_string'].decode('latin-1')}"
        try:
            response = await self._handle_event(request_path, dialect, decode_json(EVENT_DECODER, body))
        except InvalidInputError:
            response = dialect.empty_response
        await Response(response, media_type="application/json")(scope, receive, send)

    async def _handle_event(self, request_path: str, dialect: Dialect, event: HookEvent) -> bytes:
        if event.hook_event_name == PROBE_EVENT:
            return PROBE_RESPONSE
        fields: dict[str, Any] = {}
        if time.monotonic() >= self._retry_time:
            with anyio.move_on_after(REPLY_TIMEOUT_SECONDS):
                fields = await anyio.to_thread.run_sync(
                    self._forward_event, request_path, dialect, event, abandon_on_cancel=True
                )
        if event.hook_event_name in NOTICE_EVENTS:
            fields |= self._notices.take()
        return msgspec.json.encode(fields) if fields else dialect.empty_response

    def _forward_event(self, request_path: str, dialect: Dialect, raw_event: HookEvent) -> dict[str, Any]:
        """Post `raw_event` redacted, and return the fields of the server's response, which may be none.

        After a connection or server error, no event is forwarded for `FAILURE_BACKOFF_SECONDS`.
        """
        try:
            if self._selection and not self._selection.includes_directory(raw_event.cwd):
                return {}
            if (event := redact_event(raw_event, dialect)) is None:
                return {}
            response = msgspec.convert(self._client.post_hook(request_path, msgspec.json.encode(event)), _HookResponse)
        except InvalidInputError, TooLargeError, msgspec.ValidationError:
            return {}
        except GraphsvcError as error:
            if not self._is_failing:
                log.warning("Hooks are silent for now: %s", error)
            self._is_failing, self._retry_time = True, time.monotonic() + FAILURE_BACKOFF_SECONDS
            return {}
        self._is_failing = False
        return dict(msgspec.to_builtins(response))
