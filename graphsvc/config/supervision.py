"""Restarts a failed part of the installation, with exponential backoff."""

import logging
import threading
import time
from collections.abc import Callable

from graphsvc.config.exception_logging import log_unexpected_error
from graphsvc.config.notices import NoticeFile
from graphsvc.domain.errors import GraphsvcError

CHECK_INTERVAL_SECONDS = 2.0
MAX_BACKOFF_SECONDS = 300.0
STABLE_SECONDS = 60.0
"""A part that runs for this long after a restart is no longer in a crash loop."""
ATTEMPTS_BEFORE_NOTICE = 3

_log = logging.getLogger("graphsvc")


def compute_backoff(attempt_count: int) -> float:
    """Return the seconds to wait after `attempt_count` consecutive restarts: 0, 2, 4, 8 and so on."""
    return min(2.0 ** min(attempt_count, 16), MAX_BACKOFF_SECONDS) if attempt_count else 0.0


class Supervisor:
    """Calls `restart` whenever `is_down` returns True. `notices` tells the user if restarts keep failing.

    `restart` returns False if it had to postpone the attempt, which then does not count toward the backoff.
    """

    def __init__(
        self,
        name: str,
        is_down: Callable[[], bool],
        restart: Callable[[], bool],
        notices: NoticeFile,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.name, self.is_down = name, is_down
        self._restart, self._notices, self._clock = restart, notices, clock
        self._attempt_count = 0
        self._last_attempt_time = 0.0
        self._last_error = ""

    def run(self, stop_event: threading.Event) -> None:
        while not stop_event.wait(CHECK_INTERVAL_SECONDS):
            try:
                self.check()
            except Exception as error:
                log_unexpected_error(error)

    def check(self) -> None:
        """Restart the part if it is down and the backoff has elapsed."""
        elapsed_seconds = self._clock() - self._last_attempt_time
        if not self.is_down():
            if self._attempt_count and elapsed_seconds >= STABLE_SECONDS:
                self._attempt_count = 0
                self._notices.clear(self.name)
        elif elapsed_seconds >= compute_backoff(self._attempt_count):
            self._attempt_restart()

    def _attempt_restart(self) -> None:
        if self._attempt_count >= ATTEMPTS_BEFORE_NOTICE:
            self._notices.post(self.name, f"The {self.name} process keeps failing after restarts. {self._last_error}")
        is_attempted = True
        try:
            if is_attempted := self._restart():
                self._last_error = ""
                _log.warning("%s The %s process was restarted.", time.strftime("%F %T"), self.name)
        except (GraphsvcError, OSError) as error:
            self._last_error = str(error)
            _log.warning("%s The %s process did not restart: %s", time.strftime("%F %T"), self.name, error)
        finally:
            if is_attempted:
                self._attempt_count += 1
                self._last_attempt_time = self._clock()
