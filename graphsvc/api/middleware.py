"""ASGI middleware for every route: checks the Host and Origin headers, and converts exceptions to JSON errors."""

import re

from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from graphsvc.api.request_bodies import JsonResponse
from graphsvc.api.schema import INTERNAL_ERROR_MESSAGE
from graphsvc.config.exception_logging import log_unexpected_error
from graphsvc.domain.errors import ForbiddenError, GraphsvcError, InvalidInputError

LOOPBACK_NAMES = ("127.0.0.1", "localhost", "[::1]")

_PORT = re.compile(r":\d+$")
_HOST_NAME = re.compile(r"[\w.-]+|\[[0-9a-f:]+\]")


def check_host_names(names: tuple[str, ...]) -> None:
    for name in names:
        if not _HOST_NAME.fullmatch(name):
            raise InvalidInputError(
                f"GRAPHSVC_HOST_NAMES must list names without a scheme, port or wildcard, got {name!r}."
            )


class GuardMiddleware:
    def __init__(self, app: ASGIApp, *, host_names: tuple[str, ...]) -> None:
        self._app = app
        self._allowed_hosts = {*LOOPBACK_NAMES, *host_names}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        try:
            self._check_host_and_origin(Headers(scope=scope))
            await self._app(scope, receive, send)
        except ClientDisconnect:
            pass
        except Exception as error:
            public_error = error if isinstance(error, GraphsvcError) else GraphsvcError(INTERNAL_ERROR_MESSAGE)
            if public_error is not error:
                log_unexpected_error(error)
            response = JsonResponse(
                {"error": {"code": public_error.code, "message": str(public_error)}}, public_error.status
            )
            await response(scope, receive, send)

    def _check_host_and_origin(self, headers: Headers) -> None:
        host, origin = headers.get("host", ""), headers.get("origin")
        # DNS rebinding: a site can resolve its own name to 127.0.0.1, but the Host header still has that name.
        if _PORT.sub("", host).lower() not in self._allowed_hosts:
            raise ForbiddenError("The Host header must be a loopback name or be listed in GRAPHSVC_HOST_NAMES.")
        if origin is not None and origin.partition("://")[2] != host:
            raise ForbiddenError("Cross-origin requests are not allowed: the Origin header must match Host.")
