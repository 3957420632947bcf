"""`/mcp`: the MCP tools over streamable HTTP."""

from functools import partial
from importlib import import_module

from starlette.requests import Request
from starlette.types import Receive, Scope, Send

from graphsvc.api.context import Context, authenticate, run_in_thread
from graphsvc.api.operations import execute_operation
from graphsvc.pipeline.service import Service


class McpRoute:
    """Creates a stateless MCP server for each request, so that no state is shared between callers."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._is_sdk_imported = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        context = Context(self._service, await authenticate(self._service, request))
        # The SDK takes most of a second to import, so it is imported on first use and off the event loop.
        if not self._is_sdk_imported:
            await run_in_thread(import_module, "graphsvc.api.mcp_tools")
            self._is_sdk_imported = True
        from mcp.server.transport_security import TransportSecuritySettings

        from graphsvc.api.mcp_tools import create_server

        server = create_server(partial(execute_operation, context), request.query_params.get("machine"))
        # GuardMiddleware has already checked the Host and Origin headers.
        security_settings = TransportSecuritySettings(enable_dns_rebinding_protection=False)
        server.streamable_http_app(stateless_http=True, json_response=True, transport_security=security_settings)
        async with server.session_manager.run():
            await server.session_manager.handle_request(scope, receive, send)
