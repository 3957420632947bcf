"""Starts and stops a home's background processes: Neo4j, the service and the watcher (`up`), or else `sync`."""

import os
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path

from filelock import FileLock, Timeout
from msgspec.structs import replace

from graphsvc.client.access import connect_outside_demo, get_local_service_settings
from graphsvc.config.files import create_private_directory
from graphsvc.config.hook_files import HookFiles
from graphsvc.config.log_rotation import rotate_log
from graphsvc.config.processes import Daemon
from graphsvc.config.progress import ProgressCallback, ignore_progress
from graphsvc.config.settings import Settings
from graphsvc.domain.errors import GraphsvcError, UnavailableError
from graphsvc.local.autostart import Autostart
from graphsvc.local.hang_detection import detect_hang
from graphsvc.local.launch_record import LaunchRecord, LaunchRecordFile, SyncTarget, WatcherTarget, select_variables
from graphsvc.local.start_script import write_start_script
from graphsvc.local.sync.team_server import ServerRecord, TeamServer
from graphsvc.neo4j_server import ManagedNeo4j

START_TIMEOUT_SECONDS = 120
EXIT_TIMEOUT_SECONDS = 5
LOG_TAIL_LINE_COUNT = 8


class DaemonManager:
    def __init__(self, settings: Settings) -> None:
        self._settings = get_local_service_settings(settings)
        self._neo4j = ManagedNeo4j(settings)
        self._service = Daemon(settings.service_pid_file)
        self._watcher = Daemon(settings.watcher_pid_file)
        self._sync = Daemon(settings.sync_pid_file)
        self._team_server = ServerRecord(settings.home)
        self._service_log = settings.get_log_file("service")
        self._launch_record = LaunchRecordFile(settings.home)
        self._hook_files = HookFiles(settings.home)
        self._home_lock_file = settings.home / "up.lock"

    @contextmanager
    def lock_home(self, on_wait: Callable[[], None]) -> Iterator[None]:
        """Hold the lock that serializes `up`, `down` and `sync`. `on_wait` is called if another process has it."""
        create_private_directory(self._settings.home)
        lock = FileLock(self._home_lock_file)
        try:
            acquired_lock = lock.acquire(blocking=False)
        except Timeout:
            on_wait()
            acquired_lock = lock.acquire()
        with acquired_lock:
            yield

    def start_service(self, on_progress: ProgressCallback) -> None:
        """Start the service unless this version already responds, and let hooks start it again until `stop`."""
        is_new_process = self._ensure_service_running(on_progress)
        record = self._launch_record.read()
        if is_new_process or not record or record.sync:
            record = LaunchRecord.from_environment(self._build_environment(os.environ))
        self._enable_autostart(replace(record, watcher=None))

    def _ensure_service_running(self, on_progress: ProgressCallback) -> bool:
        """Start Neo4j (if managed) and the service. Return False if this version of the service already responds."""
        if self._sync.is_running():
            raise UnavailableError(
                "This home syncs with a team's server. Run `graphsvc down` first, or set another GRAPHSVC_HOME."
            )
        # Removes the pid file of a sync that died, which `status` would report.
        self._sync.stop()
        self._team_server.remove()
        if self._fetch_service_version() == version("graphsvc"):
            return False
        # A service that runs but does not respond may hold the address of a Neo4j that has stopped.
        self._service.stop()
        if self._settings.neo4j is None:
            self._neo4j.ensure_running(on_progress)
        on_progress("Starting the service", 0, 0)
        # A `graphsvc serve` in the foreground may respond now that its database is running.
        if self._fetch_service_version() is None:
            self._start_and_wait("The service", self._service, self._service_log, self._is_service_ready, "serve")
        return True

    def start_sync(self, server: TeamServer, selection_json: str, is_token_confirmed: bool) -> Path:
        """Start `sync`, replacing a running one, which may have another server or token. Return its log file.

        Agents can read the launch record, so it gets the token only if that is known to have the agent role.
        """
        if self._service.is_running():
            raise UnavailableError(
                "This home runs its own service. Run `graphsvc down` first, or set another GRAPHSVC_HOME."
            )
        self._disable_autostart()
        log_file = self._replace_sync(server, selection_json)
        target = SyncTarget(server.url, server.token if is_token_confirmed else None, selection_json)
        self._enable_autostart(LaunchRecord.from_environment(self._build_environment(os.environ), target))
        return log_file

    def _replace_sync(self, server: TeamServer, selection_json: str) -> Path:
        self._sync.stop()
        self._team_server.remove()
        log_file = self._settings.get_log_file("sync")
        arguments = ("sync", "--foreground", "--selection", selection_json)
        self._start_and_wait("Sync", self._sync, log_file, self._team_server.exists, *arguments, server=server)
        return log_file

    def start_watcher(self, directories: Sequence[Path]) -> None:
        self._spawn_watcher(directories, os.environ)
        if record := self._launch_record.read():
            target = WatcherTarget(tuple(map(str, directories)), select_variables(os.environ, is_service=False))
            self._launch_record.write(replace(record, watcher=target))

    def stop_watcher(self) -> None:
        """Call this under `lock_home`, and then `start_service`. Otherwise the service restarts the watcher."""
        self._watcher.stop()

    def is_watcher_down(self) -> bool:
        """Return whether `up` started a watcher that is no longer running."""
        return not self._watcher.is_running() and bool((record := self._launch_record.read()) and record.watcher)

    def is_watcher_running(self) -> bool:
        return self._watcher.is_running()

    def is_serving(self, timeout_seconds: float = 0) -> bool:
        """Return whether a service or `sync`, also a foreground one, still holds its lock after `timeout_seconds`."""
        with suppress(Timeout), FileLock(self._settings.home / "service.lock", timeout=timeout_seconds):
            return False
        return True

    def restart_watcher(self) -> bool:
        """Start the watcher that `up` started. Return False if there is none, or `up` or `down` is running."""
        with suppress(Timeout), FileLock(self._home_lock_file, timeout=0):
            if (record := self._launch_record.read()) and record.watcher:
                self._spawn_watcher(record.watcher.directories, record.watcher.environment)
                return True
        return False

    def resume(self) -> bool:
        """Start what the launch record names. Return False if it is running, or `up`, `sync` or `down` is.

        A background process that hangs is replaced. A foreground one has no pid file, so it never is.
        """
        daemon, log_file = self._service, self._service_log
        if self._sync.is_running():
            daemon, log_file = self._sync, self._settings.get_log_file("sync")
        # Checked outside the lock, since it can take minutes.
        is_hung = (pid := daemon.pid) is not None and detect_hang(self._hook_files, pid)
        with suppress(Timeout), FileLock(self._home_lock_file, timeout=0):
            if is_hung and daemon.pid == pid:
                daemon.stop(grace_seconds=0)
                with suppress(OSError), log_file.open("a", encoding="utf-8") as log:
                    log.write(f"{time.strftime('%F %T')} Process {pid} had stopped responding, and was killed.\n")
            # Hooks also fail to reach a process that is starting or exiting.
            if (record := self._launch_record.read()) and not self.is_serving(EXIT_TIMEOUT_SECONDS):
                self._start_recorded_daemons(record)
                return True
        return False

    def _start_recorded_daemons(self, record: LaunchRecord) -> None:
        if not record.sync:
            self._ensure_service_running(ignore_progress)
            if record.watcher:
                self._spawn_watcher(record.watcher.directories, record.watcher.environment)
        elif record.sync.token:
            self._replace_sync(TeamServer(record.sync.url, record.sync.token), record.sync.selection_json)
        else:
            raise UnavailableError(
                f"{record.sync.url} was unreachable at the last `graphsvc sync`, so its token was not saved. "
                "Run that command again."
            )

    def stop(self) -> bool:
        """Stop every daemon of the home, until the next `up` or `sync`. Return whether any was running."""
        self._disable_autostart()
        # The service stops before the processes that it would restart.
        was_running = [process.stop() for process in (self._sync, self._service, self._watcher, self._neo4j)]
        self._team_server.remove()
        return any(was_running)

    def _enable_autostart(self, record: LaunchRecord) -> None:
        self._launch_record.write(record)
        write_start_script(self._hook_files)
        Autostart(self._settings.home).reset()

    def _disable_autostart(self) -> None:
        self._hook_files.start_script.unlink(missing_ok=True)
        self._launch_record.remove()
        Autostart(self._settings.home).reset()

    def get_browser_url(self) -> str | None:
        return self._neo4j.get_browser_url() if self._settings.neo4j is None else None

    def _spawn_watcher(self, directories: Sequence[str | Path], environment: Mapping[str, str]) -> None:
        log_file = self._settings.get_log_file("watcher")
        self._start_daemon(self._watcher, log_file, self._build_environment(environment), "watch", *directories)

    def _build_environment(self, inherited: Mapping[str, str], server: TeamServer | None = None) -> dict[str, str]:
        settings = self._settings
        overrides = {"HOME": str(settings.home), "CACHE": str(settings.cache), "URL": "", "TOKEN": ""}
        if server:
            overrides |= {"URL": server.url, "TOKEN": server.token}
        # glibc otherwise keeps a heap for each thread, and one thread cannot reuse memory that another has freed.
        return {
            "MALLOC_ARENA_MAX": "1",
            **inherited,
            **{f"GRAPHSVC_{name}": value for name, value in overrides.items()},
        }

    def _start_daemon(
        self, daemon: Daemon, log_file: Path, environment: Mapping[str, str], *arguments: str | Path
    ) -> int:
        """Return the offset in `log_file` at which the daemon's output starts."""
        rotate_log(log_file)
        log_offset = log_file.stat().st_size if log_file.exists() else 0
        # -P keeps the working directory off the import path.
        command = [sys.executable, "-P", "-m", "graphsvc", *arguments]
        daemon.start(command, log=log_file, env=environment, cwd=self._settings.home)
        return log_offset

    def _fetch_service_version(self) -> str | None:
        """Return the version of this home's service. None if it does not respond, or another home's has its port."""
        try:
            with connect_outside_demo(self._settings, timeout=10) as client:
                service_version = client.health()["version"]
                client.tenant()
        except GraphsvcError:
            return None
        return service_version

    def _is_service_ready(self) -> bool:
        return self._fetch_service_version() is not None

    def _start_and_wait(
        self,
        name: str,
        daemon: Daemon,
        log_file: Path,
        is_ready: Callable[[], bool],
        *arguments: str,
        server: TeamServer | None = None,
    ) -> None:
        log_offset = self._start_daemon(daemon, log_file, self._build_environment(os.environ, server), *arguments)
        deadline = time.monotonic() + START_TIMEOUT_SECONDS
        while not is_ready():
            if not daemon.is_running():
                raise _create_start_error(f"{name} exited during startup", log_file, log_offset)
            if time.monotonic() > deadline:
                daemon.stop()
                raise _create_start_error(
                    f"{name} did not respond within {START_TIMEOUT_SECONDS} seconds", log_file, log_offset
                )
            time.sleep(0.05)


def _create_start_error(summary: str, log_file: Path, log_offset: int) -> UnavailableError:
    """Return an error with `summary` and the last lines written to `log_file` after byte `log_offset`."""
    lines = log_file.read_bytes()[log_offset:].decode(errors="replace").splitlines()
    log_tail = "\n".join(lines[-LOG_TAIL_LINE_COUNT:])
    return UnavailableError(f"{summary}. The end of {log_file}:\n{log_tail}")
