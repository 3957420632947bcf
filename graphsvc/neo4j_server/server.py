"""Downloads, starts and stops the managed Neo4j server of one graphsvc home."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from urllib.parse import urlencode

from filelock import FileLock

from graphsvc.config.files import create_private_directory
from graphsvc.config.processes import Daemon
from graphsvc.config.progress import ProgressCallback, ignore_progress
from graphsvc.config.settings import Neo4jAccess, Settings
from graphsvc.domain.errors import UnavailableError
from graphsvc.neo4j_server.browser.startup_commands import prepare_startup_commands
from graphsvc.neo4j_server.configuration import write_configuration
from graphsvc.neo4j_server.jars import ensure_class_path, find_browser_directory, load_pinned_jars
from graphsvc.neo4j_server.java import JavaLauncher
from graphsvc.neo4j_server.layout import Layout
from graphsvc.neo4j_server.ports import Ports, choose_ports, load_ports
from graphsvc.neo4j_server.readiness import ProbeResult, require_disk_space, run_probe_query, wait_until_started
from graphsvc.neo4j_server.server_logs import EXTERNAL_SERVER_HINT, create_start_error, has_port_conflict
from graphsvc.neo4j_server.store import Store

_USER = "neo4j"
_STAGE = "Starting Neo4j"
_MAX_START_ATTEMPTS = 3


class ManagedNeo4j:
    """A handle on the server of `settings.home`. All state is on disk, so several processes can hold one."""

    def __init__(self, settings: Settings, *, password: str | None = None) -> None:
        """`password` is used instead of a random one when a new password must be set."""
        self._new_password = password
        self._settings = settings
        self._layout = Layout(settings.home)
        self._store = Store(self._layout)
        self._daemon = Daemon(self._layout.pid_file)
        self.rewrite_marker = self._layout.rewrite_marker

    def ensure_running(self, on_progress: ProgressCallback | None = None) -> Neo4jAccess:
        """Download and start the server if necessary, and return its credentials once a query succeeds.

        A running server of another Neo4j version, which an earlier release started, is replaced.
        """
        try:
            create_private_directory(self._settings.home)
            create_private_directory(self._layout.root)
            with FileLock(self._layout.lock_file):
                access = self.get_access_if_ready() if self._was_started_with_pinned_jars() else None
                return access or self._start(on_progress or ignore_progress)
        except OSError as error:
            raise UnavailableError(
                f"Neo4j could not be set up: {error}. GRAPHSVC_HOME ({self._settings.home}) and GRAPHSVC_CACHE "
                f"({self._settings.cache}) must be writable directories with free space. Change them, "
                f"{EXTERNAL_SERVER_HINT}."
            ) from error

    def is_running(self) -> bool:
        return self._daemon.is_running()

    def stop(self) -> bool:
        """Stop the server, after waiting for any start in progress. Return whether it was running."""
        if not self._layout.root.is_dir():
            return False
        with FileLock(self._layout.lock_file):
            self._get_staging_server().stop()
            return self._stop_or_kill()

    def kill_if_disk_full(self) -> None:
        """Call this when queries fail, so that no graceful shutdown can corrupt the store (see `_stop_or_kill`)."""
        with suppress(UnavailableError):
            require_disk_space(self._daemon, self._layout)

    def _stop_or_kill(self) -> bool:
        """Stop the server gracefully if a query succeeds, and otherwise kill it. Return whether it was running.

        After a write has failed on a full disk, a graceful shutdown appends invalid data to the transaction log,
        and the store never opens again. SIGKILL leaves only a partial last entry, which the next start truncates.
        """
        return self._daemon.stop() if self.get_access_if_ready() else self._daemon.stop(grace_seconds=0)

    @contextmanager
    def run_staging_server(self) -> Iterator[Neo4jAccess]:
        """Run a second server with an empty store and the same password, and yield its credentials.

        Its store is deleted on exit unless `promote_staging_store` was called.
        """
        self._discard_staging_server()
        try:
            yield self._get_staging_server().ensure_running()
        finally:
            self._discard_staging_server()

    def promote_staging_store(self) -> None:
        """Stop both servers and make the staging store the main one. The next start deletes the old store and logs."""
        with FileLock(self._layout.lock_file):
            self._get_staging_server().stop()
            self._stop_or_kill()
            self._store.schedule_replacement(Layout(self._layout.staging_home).data)

    def _get_staging_server(self) -> ManagedNeo4j:
        settings = replace(self._settings, home=self._layout.staging_home)
        return ManagedNeo4j(settings, password=self._store.read_password())

    def _discard_staging_server(self) -> None:
        self._get_staging_server().stop()
        self._store.discard_staging_home()

    def get_browser_url(self) -> str | None:
        """Return the URL of Neo4j Browser, or None if the server is not running."""
        ports = load_ports(self._layout.ports_file)
        if not ports or not self.is_running():
            return None
        return f"http://{ports.http_address}/browser/?" + urlencode({"dbms": f"bolt://{_USER}@{ports.bolt_address}"})

    def get_access_if_ready(self) -> Neo4jAccess | None:
        """Return the server's credentials if a query succeeds with them, or else None."""
        ports, password = load_ports(self._layout.ports_file), self._store.read_password()
        if not (ports and password and self.is_running()):
            return None
        access = self._build_access(ports, password)
        return access if run_probe_query(access) is ProbeResult.READY else None

    def _was_started_with_pinned_jars(self) -> bool:
        argument_file = self._layout.server_argument_file
        arguments = argument_file.read_text(encoding="utf-8") if argument_file.exists() else ""
        return all(f"{jar.artifact}-{jar.version}" in arguments for jar in load_pinned_jars())

    def _start(self, on_progress: ProgressCallback) -> Neo4jAccess:
        """Start the server, retrying after a wrong saved password or a port conflict."""
        require_disk_space(self._daemon, self._layout)
        java = JavaLauncher(self._layout, ensure_class_path(load_pinned_jars(), self._settings, on_progress))
        on_progress(_STAGE, 0, 1)
        for _ in range(_MAX_START_ATTEMPTS):
            # An unusable server may be running: orphaned by a killed start, or failing since the disk was full.
            self._stop_or_kill()
            access = self._launch(java)
            has_started = wait_until_started(self._daemon, self._layout)
            result = run_probe_query(access) if has_started else ProbeResult.UNAVAILABLE
            if result is ProbeResult.READY:
                self._store.mark_initialized(access.password)
                on_progress(_STAGE, 1, 1)
                return access
            if result is ProbeResult.WRONG_PASSWORD:
                self._store.delete_password_file()
            elif not has_port_conflict(self._layout):
                break
        self._stop_or_kill()
        raise create_start_error(self._layout, "Neo4j did not start")

    def _launch(self, java: JavaLauncher) -> Neo4jAccess:
        """Prepare the server's files and spawn its process, without waiting for it to start."""
        layout = self._layout
        self._store.finish_replacement()
        # A killed JVM leaves its native libraries in tmp, and an old log would be mistaken for this start's.
        for directory in (layout.tmp, layout.logs):
            shutil.rmtree(directory, ignore_errors=True)
        for directory in (layout.conf, layout.logs, layout.tmp):
            create_private_directory(directory)
        ports = choose_ports(layout.ports_file)
        startup_commands = prepare_startup_commands(find_browser_directory(java.class_path), ports.http_address)
        write_configuration(layout, ports, startup_commands)
        password = self._store.read_password() or self._set_new_password(java)
        command = java.build_server_command(self._settings.java_options)
        self._daemon.start(command, log=layout.console_log, env=java.environment, cwd=layout.root)
        return self._build_access(ports, password)

    def _set_new_password(self, java: JavaLauncher) -> str:
        password = self._new_password or secrets.token_hex(16)
        self._store.reset_authentication()
        java.set_initial_password(password)
        return password

    def _build_access(self, ports: Ports, password: str) -> Neo4jAccess:
        uri = f"bolt://{ports.bolt_address}"
        return Neo4jAccess(uri, _USER, password, server_directory=self._layout.root, pid_file=self._layout.pid_file)
