"""A Neo4j driver that any thread can close while others use it."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import neo4j

from graphsvc.domain.errors import UnavailableError


class SharedDriver:
    """`neo4j.Driver.close` is not thread-safe: a transaction that it interrupts retries on a new, leaked connection."""

    def __init__(self, driver: neo4j.Driver) -> None:
        self.is_routed = isinstance(driver, neo4j.Neo4jDriver)
        self._driver = driver
        self._lock = threading.Lock()
        self._reference_count = 0
        self._is_closed = False

    @contextmanager
    def acquire(self) -> Iterator[neo4j.Driver]:
        with self._lock:
            if self._is_closed:
                raise UnavailableError("The connection to Neo4j is closed, because the service is stopping.")
            self._reference_count += 1
        try:
            yield self._driver
        finally:
            with self._lock:
                self._reference_count -= 1
                self._close_if_unused()

    def close(self) -> None:
        """Fail every later `acquire`, and return at once. The last current holder closes the connections."""
        with self._lock:
            self._is_closed = True
            self._close_if_unused()

    def _close_if_unused(self) -> None:
        if self._is_closed and not self._reference_count:
            self._driver.close()
