"""Starts the service in the foreground: Neo4j if it is managed, the tokens, the sockets and uvicorn."""

import faulthandler
import gc
import ipaddress
import logging
import secrets
import signal
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from urllib.parse import urlsplit

import filelock
import uvicorn
from starlette.types import ASGIApp

from graphsvc.api.app import create_app
from graphsvc.api.hooks.imports import ImportQueue
from graphsvc.api.hooks.listener import bind_hook_socket, issue_agent_token
from graphsvc.api.middleware import check_host_names
from graphsvc.config.files import create_private_directory, write_private_file
from graphsvc.config.hook_files import HookFiles
from graphsvc.config.processes import find_free_port
from graphsvc.config.settings import Settings
from graphsvc.domain.errors import UnavailableError
from graphsvc.domain.ids import compute_content_id
from graphsvc.entities.extractors import ExtractorRegistry
from graphsvc.llm.registry import ModelRegistry
from graphsvc.neo4j_server import ManagedNeo4j
from graphsvc.pipeline.service import Service
from graphsvc.storage.database import Database

DEFAULT_PORT = 7410
SHUTDOWN_SECONDS = 3
# The longest that a hook request waits for the GIL each time, while another thread consolidates.
THREAD_SWITCH_SECONDS = 0.0003
KEEP_ALIVE_SECONDS = 120
# Garbage collection pauses hook requests. So young generations are small, and the full collection is rare.
GC_THRESHOLDS = 10_000, 2, 200


def serve(settings: Settings, host: str, port: int | None, on_start: Callable[[Service], None]) -> None:
    """Run the service until it is signalled. If `port` is None, it is the last one used, or another free one."""
    # uvicorn raises the signal again after it stops. Exiting by exception lets the managed Neo4j shut down too.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    # The driver logs a warning for every retry while Neo4j is down. `/health` already reports that.
    logging.getLogger("neo4j").setLevel(logging.ERROR)
    # Otherwise a crash in native code leaves nothing in the log. A traceback names only files and functions.
    faulthandler.enable()
    gc.freeze()
    gc.set_threshold(*GC_THRESHOLDS)
    sys.setswitchinterval(THREAD_SWITCH_SECONDS)
    with prepare_server(settings, host, port, on_start) as (server, listeners):
        server.run(listeners)


@contextmanager
def prepare_server(
    settings: Settings, host: str, port: int | None, on_start: Callable[[Service], None] = lambda _: None
) -> Iterator[tuple[uvicorn.Server, list[socket.socket]]]:
    """Start the service and yield its uvicorn server with the sockets to run it on. Stop everything on exit."""
    with ExitStack() as stack:
        check_host_names(settings.host_names)
        lock_home(settings, stack)
        hook_files = HookFiles(settings.home)
        hook_listener = stack.enter_context(bind_hook_socket(hook_files))
        models = ModelRegistry(settings)
        neo4j_access, managed_neo4j = settings.neo4j, None
        if neo4j_access is None:
            managed_neo4j = ManagedNeo4j(settings)
            if not managed_neo4j.is_running():
                stack.callback(managed_neo4j.stop)
            neo4j_access = managed_neo4j.ensure_running()
        # The holder name is stable for a home, so a restart after a crash need not wait for its old leases to expire.
        lease_holder = compute_content_id(socket.gethostname(), str(settings.home))
        extractors = ExtractorRegistry(settings.spacy_model)
        service = Service(Database(neo4j_access), lease_holder, models, extractors, settings.home, managed_neo4j)
        stack.callback(service.stop)
        service.start()
        on_start(service)
        _issue_owner_token(settings, service)
        issue_agent_token(hook_files, service)

        listener = stack.enter_context(listen(host, _choose_port(settings) if port is None else port))
        address, bound_port = listener.getsockname()[:2]
        bound_address = ipaddress.ip_address(address)
        client_host = (
            "127.0.0.1"
            if bound_address.is_unspecified
            else f"[{bound_address}]"
            if bound_address.version == 6
            else address
        )
        identity_key = secrets.token_hex()
        write_private_file(settings.identity_key_file, identity_key)
        write_private_file(settings.address_file, f"http://{client_host}:{bound_port}")
        import_queue = ImportQueue(settings)
        stack.callback(import_queue.stop)
        host_names = (client_host, *settings.host_names)
        app = create_app(service, import_queue, host_names=host_names, identity_key=identity_key.encode())
        yield create_http_server(app, service.close_consolidators), [listener, hook_listener]


class _Server(uvicorn.Server):
    """Calls `on_shutdown` before it waits for requests, because one that runs in a thread cannot be cancelled."""

    def __init__(self, config: uvicorn.Config, on_shutdown: Callable[[], None]) -> None:
        super().__init__(config)
        self._on_shutdown = on_shutdown

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._on_shutdown()
        await super().shutdown(sockets)


def create_http_server(app: ASGIApp, on_shutdown: Callable[[], None] = lambda: None) -> uvicorn.Server:
    config = uvicorn.Config(
        app,
        log_level="warning",
        access_log=False,
        server_header=False,
        proxy_headers=False,
        ws="none",
        lifespan="off",
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
    )
    return _Server(config, on_shutdown)


def lock_home(settings: Settings, stack: ExitStack) -> None:
    """Hold the home directory's lock until `stack` closes. Raise `UnavailableError` if another process holds it."""
    try:
        stack.enter_context(filelock.FileLock(create_private_directory(settings.home) / "service.lock", timeout=0))
    except filelock.Timeout as error:
        raise UnavailableError(
            f"A graphsvc service or sync already runs from {settings.home}. Stop it, or set another GRAPHSVC_HOME."
        ) from error


def _issue_owner_token(settings: Settings, service: Service) -> None:
    file = settings.owner_token_file
    stored_token = file.read_text(encoding="utf-8").strip() if file.exists() else ""
    if (token := service.tokens.register_owner(stored_token)) != stored_token:
        write_private_file(file, token)


def _choose_port(settings: Settings) -> int:
    file = settings.address_file
    return find_free_port(urlsplit(file.read_text(encoding="utf-8")).port if file.exists() else DEFAULT_PORT)


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise UnavailableError(f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --port.") from error
    # Accepted connections inherit TCP_NODELAY. asyncio sets it only on sockets that it created.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
