"""Distinguishes a service or `sync` that hangs from one that is starting, exiting or busy."""

import socket
from contextlib import chdir, suppress

import psutil

from graphsvc.config.hook_files import HookFiles

PROBE_TIMEOUT_SECONDS = 10.0
MAX_IDLE_TIMEOUT_COUNT = 3
MAX_TIMEOUT_COUNT = 60
"""Ten minutes. A process that uses CPU time for this long without a response is in an endless loop."""
IDLE_CPU_SHARE = 0.02


def detect_hang(files: HookFiles, pid: int) -> bool:
    """Return whether the process `pid` accepts connections on `files.socket` but has stopped responding.

    Imports and store rewrites run outside the event loop, which responds meanwhile. During a migration the socket
    refuses connections. This changes the working directory briefly, so call it before starting threads.
    """
    with suppress(psutil.Error):
        process, idle_timeout_count = psutil.Process(pid), 0
        for _ in range(MAX_TIMEOUT_COUNT):
            initial_cpu_seconds = _get_cpu_seconds(process)
            if not _does_probe_time_out(files):
                return False
            is_idle = _get_cpu_seconds(process) - initial_cpu_seconds < IDLE_CPU_SHARE * PROBE_TIMEOUT_SECONDS
            idle_timeout_count = idle_timeout_count + 1 if is_idle else 0
            if idle_timeout_count == MAX_IDLE_TIMEOUT_COUNT:
                break
        return True
    return False


def _get_cpu_seconds(process: psutil.Process) -> float:
    times = process.cpu_times()
    return times.user + times.system


def _does_probe_time_out(files: HookFiles) -> bool:
    """Send a request that needs no database. Any response, and any error but a timeout, gives False."""
    try:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(PROBE_TIMEOUT_SECONDS)
            # A socket path is limited to about 100 bytes, and the absolute path can be longer.
            with chdir(files.directory):
                connection.connect(files.socket.name)
            connection.sendall(b"GET /live HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n")
            connection.recv(1)
    except OSError as error:
        return isinstance(error, TimeoutError)
    return False
