"""Starts, finds and stops background processes that outlive their launcher, and finds free ports for them."""

import json
import os
import secrets
import socket
import subprocess
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil
from filelock import FileLock

from graphsvc.config.files import write_private_file

LOOPBACK = "127.0.0.1"
_MARKER_VARIABLE = "GRAPHSVC_DAEMON_MARK"
_KILL_TIMEOUT_SECONDS = 10.0


class Daemon:
    """A background process identified by a pid file. At most one runs for each file.

    The file holds the pid, the creation time, and a random marker that is also in the process's environment, so
    an unrelated process that reuses the pid is never mistaken for the daemon.
    """

    def __init__(self, pid_file: Path) -> None:
        self._pid_file = pid_file
        self._lock = FileLock(f"{pid_file}.lock")

    @property
    def pid(self) -> int | None:
        process = self._find_process()
        return process.pid if process else None

    def is_running(self) -> bool:
        return self._find_process() is not None

    def is_listening(self, port: int) -> bool:
        """Return whether the daemon's own process has a listening TCP socket on `port`."""
        process = self._find_process()
        try:
            connections = process.net_connections("tcp") if process else []
        except psutil.Error:
            return False
        return any(
            connection.status == psutil.CONN_LISTEN and connection.laddr.port == port for connection in connections
        )

    def start(
        self,
        argv: Sequence[str | Path],
        *,
        log: Path,
        env: Mapping[str, str] | None = None,
        cwd: Path | None = None,
    ) -> None:
        """Spawn `argv` unless the daemon is running. Output is appended to `log`; `env` is the whole environment."""
        with self._lock:
            if self.is_running():
                return
            marker = secrets.token_hex(16)
            # Written before the spawn, so that the child can be found even if this process is killed right after it.
            write_private_file(self._pid_file, json.dumps({"mark": marker}))
            log.touch(mode=0o600)
            with log.open("ab") as output:
                child = subprocess.Popen(
                    argv,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=subprocess.STDOUT,
                    env={**(os.environ if env is None else env), _MARKER_VARIABLE: marker},
                    cwd=cwd,
                    start_new_session=True,
                )
            created = psutil.Process(child.pid).create_time()
            # Reap the child when it exits; a long-lived launcher would otherwise keep a zombie.
            threading.Thread(target=child.wait, daemon=True).start()
            write_private_file(self._pid_file, json.dumps({"mark": marker, "pid": child.pid, "created": created}))

    def stop(self, grace_seconds: float = 15.0) -> bool:
        """Stop the process and its workers, but not other daemons that it started. Return whether it was running.

        Sends SIGTERM, and SIGKILL after `grace_seconds`. If `grace_seconds` is 0, sends only SIGKILL.
        """
        if not self._pid_file.exists():
            return False
        with self._lock:
            process = self._find_process()
            if process:
                _terminate_with_workers(process, grace_seconds)
            self._pid_file.unlink(missing_ok=True)
            return process is not None

    def _find_process(self) -> psutil.Process | None:
        """Return the live process that the pid file identifies. A missing or malformed file identifies none."""
        try:
            record = json.loads(self._pid_file.read_bytes())
            if "pid" not in record:
                marked_processes = [
                    process for process in psutil.process_iter() if _get_marker(process) == record["mark"]
                ]
                return min(filter(is_alive, marked_processes), key=psutil.Process.create_time, default=None)
            process = psutil.Process(record["pid"])
            # Setting the system clock shifts creation times, so the marker is the fallback.
            is_same_process = process.create_time() == record["created"] or _get_marker(process) == record["mark"]
        except FileNotFoundError, ValueError, TypeError, KeyError, psutil.Error:
            return None
        return process if is_same_process and is_alive(process) else None


def find_free_port(preferred_port: int | None = None) -> int:
    """Return `preferred_port` if it is free on loopback, or else a port that the operating system picks."""
    try:
        listener = socket.create_server((LOOPBACK, preferred_port or 0))
    except OSError:
        listener = socket.create_server((LOOPBACK, 0))
    with listener:
        return int(listener.getsockname()[1])


def _terminate_with_workers(process: psutil.Process, grace_seconds: float) -> None:
    workers = []
    with suppress(psutil.NoSuchProcess):
        marker = _get_marker(process)
        workers = [child for child in process.children(recursive=True) if _get_marker(child) == marker]
        if grace_seconds:
            process.terminate()
    _wait_for_exit(process, grace_seconds)
    for live_process in filter(is_alive, [process, *workers]):
        with suppress(psutil.NoSuchProcess):
            live_process.kill()
        _wait_for_exit(live_process, _KILL_TIMEOUT_SECONDS)


def _wait_for_exit(process: psutil.Process, timeout_seconds: float) -> None:
    # `psutil.Process.wait` never returns for a zombie that is not reaped, as in a container with no init.
    deadline = time.monotonic() + timeout_seconds
    while is_alive(process) and time.monotonic() < deadline:
        time.sleep(0.02)


def is_alive(process: psutil.Process) -> bool:
    try:
        # A process shows as a zombie once its first thread ends, while the others still hold its ports and locks.
        return process.is_running() and (process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1)
    except psutil.NoSuchProcess:
        return False


def _get_marker(process: psutil.Process) -> str | None:
    try:
        return process.environ().get(_MARKER_VARIABLE)
    except psutil.Error:
        return None
