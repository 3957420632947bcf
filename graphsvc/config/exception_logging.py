"""Logs unexpected exceptions without leaking session text."""

import logging
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from graphsvc.domain.errors import UnavailableError

_log = logging.getLogger("graphsvc")


def log_unexpected_error(error: BaseException) -> None:
    """Log the type and traceback of `error`, but not its message, which may quote a session."""
    _log.error("%s\n%s", type(error).__qualname__, "".join(traceback.format_tb(error.__traceback__)))


@contextmanager
def suppress_and_log_errors() -> Iterator[None]:
    """Keep a background loop running. `UnavailableError` is not logged, because `/health` reports its cause."""
    try:
        yield
    except UnavailableError:
        pass
    except Exception as error:
        log_unexpected_error(error)
