"""Starts again what `up` or `sync` started, when a hook gets no response after a crash, a hang or a reboot."""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout

from graphsvc.config.files import write_private_file
from graphsvc.config.hook_files import HookFiles
from graphsvc.config.notices import NoticeFile
from graphsvc.config.supervision import MAX_BACKOFF_SECONDS, compute_backoff
from graphsvc.domain.errors import GraphsvcError
from graphsvc.local.start_script import SERVICE_PART, START_GRACE_SECONDS

CRASH_LOOP_SECONDS = 2 * MAX_BACKOFF_SECONDS
"""A start that is needed this soon after the previous one counts toward the backoff."""
CRASH_LOOP_START_COUNT = 4
CANCELLATION_CHECK_SECONDS = 0.5


class StartHistory(msgspec.Struct, frozen=True):
    """The consecutive automatic starts, and the last one's time and error."""

    attempt_count: int = 0
    timestamp: float = 0.0
    error: str | None = None


class Autostart:
    def __init__(self, home: Path) -> None:
        self._files = HookFiles(home)
        self._history_file = self._files.start_history
        self._notices = NoticeFile(self._files)

    def read_history(self) -> StartHistory:
        try:
            return msgspec.json.decode(self._history_file.read_bytes(), type=StartHistory)
        except FileNotFoundError, msgspec.DecodeError:
            return StartHistory()

    def reset(self) -> None:
        """Clear the backoff and the notices, because the user has started or stopped the service."""
        self._history_file.unlink(missing_ok=True)
        self._files.start_deadline.unlink(missing_ok=True)
        self._files.probe_deadline.unlink(missing_ok=True)
        self._notices.clear()

    def run(self, start: Callable[[], bool]) -> None:
        """Call `start` once the backoff has elapsed, unless another process is doing so.

        `start` returns False if there was nothing to start. If it raises an error, the user is told once.
        """
        with suppress(Timeout), FileLock(self._files.home / "autostart.lock", timeout=0):
            history = self.read_history()
            is_consecutive = 0 <= time.time() - history.timestamp < CRASH_LOOP_SECONDS
            attempt_count = history.attempt_count if is_consecutive else 0
            if not attempt_count or self._wait_until(history.timestamp + compute_backoff(attempt_count)):
                self._attempt_start(start, attempt_count + 1)
            self._files.start_deadline.unlink(missing_ok=True)

    def _wait_until(self, start_time: float) -> bool:
        """Sleep until the Unix time `start_time`. Return False as soon as `up` or `down` has called `reset`."""
        write_private_file(self._files.start_deadline, f"{int(start_time) + START_GRACE_SECONDS}\n")
        while self._history_file.exists() and time.time() < start_time:
            time.sleep(CANCELLATION_CHECK_SECONDS)
        return self._history_file.exists()

    def _attempt_start(self, start: Callable[[], bool], attempt_count: int) -> None:
        error_message = None
        try:
            if not start():
                return
        except (GraphsvcError, OSError) as error:
            error_message = str(error)
        if not self._files.start_script.exists():
            # `down` ran meanwhile.
            return
        if error_message:
            self._notices.post(SERVICE_PART, f"The service is down and could not be started. {error_message}")
        elif attempt_count >= CRASH_LOOP_START_COUNT and not self.read_history().error:
            self._notices.post(SERVICE_PART, f"The service keeps exiting, and was restarted {attempt_count} times.")
        else:
            self._notices.clear()
        history = StartHistory(attempt_count, time.time(), error_message)
        write_private_file(self._history_file, msgspec.json.encode(history).decode())
