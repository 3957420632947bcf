"""The `graphsvc sync` process, which runs the hook relay and the log watcher."""

import logging
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from graphsvc.api.hooks.listener import bind_hook_socket
from graphsvc.api.middleware import GuardMiddleware
from graphsvc.api.server import create_http_server, lock_home
from graphsvc.config.files import write_private_file
from graphsvc.config.hook_files import HookFiles
from graphsvc.config.notices import NoticeFile
from graphsvc.config.settings import Settings
from graphsvc.domain.errors import GraphsvcError, UnavailableError
from graphsvc.local.sent_turns import SentTurns
from graphsvc.local.sync.relay import SERVER_TIMEOUT_SECONDS, Relay
from graphsvc.local.sync.selection import ProjectSelection
from graphsvc.local.sync.team_server import ServerRecord, TeamServer
from graphsvc.local.watcher import watch_logs

UPLOAD_TIMEOUT_SECONDS = 120.0
"""A request gets no response if the laptop changes networks. Uploads are idempotent, so a retry is safe."""
ROLE_CHECK_TIMEOUT_SECONDS = 5.0
ROLE_CHECK_INTERVAL_SECONDS = 2.0

log = logging.getLogger(__name__)


def run_sync(
    settings: Settings,
    server: TeamServer,
    selection: ProjectSelection | None,
    directories: Sequence[Path],
    stop_event: threading.Event,
) -> None:
    """Relay hooks to `server` and upload the logs under `directories`, until `stop_event` is set.

    If `selection` is None, every project is sent.
    """
    with run_relay(settings, server, selection):
        sent_turns = SentTurns(settings.home / "sent-turns")
        watch_logs(
            settings,
            directories,
            stop_event,
            connect=lambda: server.connect(UPLOAD_TIMEOUT_SECONDS),
            sent_turns=sent_turns,
            selection=selection,
        )


@contextmanager
def run_relay(settings: Settings, server: TeamServer, selection: ProjectSelection | None) -> Iterator[None]:
    """Serve the home's hook socket in a thread, forwarding events to `server`."""
    files = HookFiles(settings.home)
    with ExitStack() as stack:
        lock_home(settings, stack)
        listener = stack.enter_context(bind_hook_socket(files))
        listener.listen()
        # The hook script needs this file, but no token: the relay adds the token.
        write_private_file(files.authorization, "Authorization:\n")
        client = stack.enter_context(server.connect(SERVER_TIMEOUT_SECONDS))
        relay = create_http_server(GuardMiddleware(Relay(client, selection, NoticeFile(files)), host_names=()))
        thread = threading.Thread(target=relay.run, args=([listener],))
        thread.start()
        try:
            with _publish_record(ServerRecord(settings.home), server, selection):
                yield
        finally:
            relay.should_exit = True
            thread.join()


@contextmanager
def _publish_record(record: ServerRecord, server: TeamServer, selection: ProjectSelection | None) -> Iterator[None]:
    """Keep `record` on disk for the duration of the block.

    Agents can read it, so the token is added only after the server confirms that it has the agent role.
    """
    stopped = threading.Event()

    def add_token_when_confirmed() -> None:
        while not stopped.is_set():
            try:
                server.require_agent_role(ROLE_CHECK_TIMEOUT_SECONDS)
            except UnavailableError:
                stopped.wait(ROLE_CHECK_INTERVAL_SECONDS)
                continue
            except GraphsvcError as error:
                log.warning("`graphsvc mcp` gets no token: %s", error)
            else:
                record.write(server, selection, include_token=True)
            return

    record.write(server, selection, include_token=False)
    thread = threading.Thread(target=add_token_when_confirmed)
    thread.start()
    try:
        yield
    finally:
        stopped.set()
        thread.join()
        record.remove()
