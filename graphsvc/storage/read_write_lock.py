"""A lock that any number of threads can share, and that one thread at a time can hold exclusively."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


class ReadWriteLock:
    def __init__(self) -> None:
        self._condition = threading.Condition()
        self._shared_count = 0
        self._is_open = True

    @contextmanager
    def acquire_shared(self) -> Iterator[None]:
        with self._condition:
            self._condition.wait_for(lambda: self._is_open)
            self._shared_count += 1
        try:
            yield
        finally:
            with self._condition:
                self._shared_count -= 1
                self._condition.notify_all()

    @contextmanager
    def acquire_exclusive(self) -> Iterator[None]:
        """Block new shared holders and wait for the current ones. Callers must serialize exclusive use."""
        with self._condition:
            self._is_open = False
            self._condition.wait_for(lambda: not self._shared_count)
        try:
            yield
        finally:
            with self._condition:
                self._is_open = True
                self._condition.notify_all()
