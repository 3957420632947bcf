"""Access to Neo4j: runs named queries in managed transactions, and translates driver errors into actionable ones."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Any

import neo4j
import neomodel
from neo4j.exceptions import (
    AuthError,
    ClientError,
    ConfigurationError,
    DatabaseError,
    DriverError,
    Neo4jError,
    ServiceUnavailable,
    SessionExpired,
    TransientError,
)

from graphsvc.config.disk import describe_full_disk
from graphsvc.config.settings import Neo4jAccess
from graphsvc.domain.errors import UnavailableError
from graphsvc.neo4j_server.ports import create_resolver
from graphsvc.storage.read_write_lock import ReadWriteLock
from graphsvc.storage.resources import load_query
from graphsvc.storage.shared_driver import SharedDriver

Row = dict[str, Any]
type QueryRunner = Callable[..., list[Row]]
"""`Database.read`, or `Transaction.run` to read within a transaction."""
type _Work[T] = Callable[[neo4j.ManagedTransaction], T]

RETRY_SECONDS = 3.0
LEADER_CHANGE_TIMEOUT_SECONDS = 60.0
RETRY_DELAY_SECONDS = 0.5
CONNECT_TIMEOUT_SECONDS = 5.0

_RETRYABLE_ERRORS = (ServiceUnavailable, SessionExpired, TransientError)
_LEADER_CHANGE_CODES = (
    "Neo.ClientError.Cluster.NotALeader",
    "Neo.ClientError.General.ForbiddenOnReadOnlyDatabase",
    "Neo.TransientError.Cluster.",
    "Neo.TransientError.General.DatabaseUnavailable",
    "Neo.TransientError.Transaction.BookmarkTimeout",
    "Neo.TransientError.Transaction.LeaderSwitch",
    "Neo.TransientError.Transaction.LeaseExpired",
)
_OUT_OF_MEMORY_CODES = (
    "Neo.ClientError.General.TransactionOutOfMemoryError",
    "Neo.TransientError.General.MemoryPoolOutOfMemoryError",
    "Neo.TransientError.General.OutOfMemoryError",
    "Neo.TransientError.General.TransactionMemoryLimit",
)


def _is_leader_change(error: SessionExpired | TransientError) -> bool:
    """The driver raises `SessionExpired` for a lost member and for a routing table that has no writer.

    When no server answers at all it raises `ServiceUnavailable`, which is not retried.
    """
    return isinstance(error, SessionExpired) or (error.is_retryable() and error.code.startswith(_LEADER_CHANGE_CODES))


class _ListWithShortRepr(list[object]):
    """A list parameter with a cheap `repr`. The driver calls `repr` on every parameter, even with logging off."""

    def __repr__(self) -> str:
        return f"[{len(self)} items]"


class Transaction:
    def __init__(self, transaction: neo4j.ManagedTransaction | neo4j.Session) -> None:
        self._transaction = transaction

    def run(self, query: str, /, **parameters: object) -> list[Row]:
        lists = {name: _ListWithShortRepr(value) for name, value in parameters.items() if isinstance(value, list)}
        # The driver passes its own datetime class to a `ZoneInfo`, which then reads invalid memory and can segfault.
        times = {name: value.astimezone(UTC) for name, value in parameters.items() if isinstance(value, datetime)}
        result = self._transaction.run(load_query(query), parameters | lists | times)
        keys = result.keys()
        rows = [dict(zip(keys, record, strict=True)) for record in result]
        # The driver keeps the parameters in a reference cycle, which can last until a full garbage collection.
        for items in lists.values():
            items.clear()
        return rows


class Database:
    def __init__(self, access: Neo4jAccess) -> None:
        self.write_lock, self.session_lock = ReadWriteLock(), ReadWriteLock()
        self.last_write_time = time.monotonic()
        """When a write transaction last ended, on the monotonic clock."""
        self._open(access)

    def reopen(self, start: Callable[[], Neo4jAccess]) -> None:
        """Connect to the server that `start` returns, with new bookmarks. Hold `session_lock` exclusively meanwhile."""
        access = self._access
        try:
            access = start()
        finally:
            self.close()
            self._open(access)

    def reconnect(self, access: Neo4jAccess) -> None:
        """Connect with `access`, unless the present connection uses it and works. Requests wait meanwhile."""
        if access == self._access:
            with suppress(UnavailableError, Neo4jError):
                return self.check_connection()
        with self.session_lock.acquire_exclusive():
            return self.reopen(lambda: access)

    @contextmanager
    def share_access(self) -> Iterator[Neo4jAccess]:
        """Yield the access for another process. Its work counts as one write, which later reads see."""
        with self.write_lock.acquire_shared():
            try:
                yield self._access
                self.read_from_leader("migrations/get_version")
            finally:
                self.last_write_time = time.monotonic()

    def _open(self, access: Neo4jAccess) -> None:
        self._access = access
        # Shared bookmarks make a read on any member of a cluster see this server's earlier writes. They also make it
        # wait for all of a commit of which an earlier read saw a part, such as a revision before its sessions.
        self._bookmarks = neo4j.GraphDatabase.bookmark_manager()
        with self._translate_errors():
            driver = neo4j.GraphDatabase.driver(
                access.uri,
                auth=(access.user, access.password),
                resolver=create_resolver(access),
                telemetry_disabled=True,
                notifications_min_severity="OFF",
                max_transaction_retry_time=RETRY_SECONDS,
                connection_timeout=CONNECT_TIMEOUT_SECONDS,
            )
        self._driver = SharedDriver(driver)

    def connect(self) -> None:
        self.check_connection()
        with self._acquire_driver() as driver:
            neomodel.get_config().database_name = self._access.database
            neomodel.db.set_connection(driver=driver)

    def check_connection(self) -> None:
        """Raise `UnavailableError` unless a read succeeds. There is no retry, so a stopped server fails at once."""
        with self._open_session() as session:
            session.run(load_query("migrations/get_version")).consume()

    def close(self) -> None:
        self._driver.close()

    def read(self, query: str, /, **parameters: object) -> list[Row]:
        """The first attempt is an auto-commit transaction: one round trip instead of three, but with no retry."""
        with self._open_session() as session, suppress(*_RETRYABLE_ERRORS), self._translate_memory_errors():
            return Transaction(session).run(query, **parameters)
        return self.run_read_transaction(lambda transaction: transaction.run(query, **parameters))

    def run_read_transaction[T](self, callback: Callable[[Transaction], T]) -> T:
        with self._open_session() as session:
            return self._execute(session.execute_read, lambda transaction: callback(Transaction(transaction)))

    def read_from_leader(self, query: str, /, **parameters: object) -> list[Row]:
        """Run a read on the cluster's leader, so that it and all later reads see other services' commits."""
        with self._open_session() as session:
            return self._execute(
                session.execute_write, lambda transaction: Transaction(transaction).run(query, **parameters)
            )

    def write(self, query: str, /, **parameters: object) -> list[Row]:
        return self.run_write_transaction(lambda transaction: transaction.run(query, **parameters))

    def run_write_transaction[T](self, callback: Callable[[Transaction], T]) -> T:
        """Run `callback` in one write transaction and return its result. A transient failure runs it again."""
        with self.write_lock.acquire_shared(), self._open_session() as session:
            try:
                return self._execute(session.execute_write, lambda transaction: callback(Transaction(transaction)))
            finally:
                self.last_write_time = time.monotonic()

    def run_statement(self, statement: str) -> None:
        """Run one literal migration statement. Schema changes cannot share a transaction with other statements."""
        with self._open_session() as session:
            try:
                self._execute(session.execute_write, lambda transaction: transaction.run(statement).consume())
            except ClientError as error:
                # `IF NOT EXISTS` does not cover a server that creates the same index at the same moment.
                if error.code != "Neo.ClientError.Schema.EquivalentSchemaRuleAlreadyExists":
                    raise

    def read_record[T](self, read: Callable[[], T]) -> T:
        """Run the neomodel query `read`, after setting neomodel's process-wide driver and per-task database name."""
        with self._acquire_driver() as driver:
            neomodel.db.driver, neomodel.db._database_name = driver, self._access.database
            return self._retry_during_leader_change(read)

    def _execute[T](self, execute: Callable[[_Work[T]], T], callback: _Work[T]) -> T:
        def run_callback(transaction: neo4j.ManagedTransaction) -> T:
            # Translated inside the transaction function, because the driver retries every `TransientError`.
            with self._translate_memory_errors():
                return callback(transaction)

        return self._retry_during_leader_change(lambda: execute(run_callback))

    def _retry_during_leader_change[T](self, attempt: Callable[[], T]) -> T:
        """Call `attempt`, retrying while a cluster elects a leader. The driver retries for only `RETRY_SECONDS`."""
        deadline = time.monotonic() + LEADER_CHANGE_TIMEOUT_SECONDS
        while True:
            try:
                return attempt()
            except (SessionExpired, TransientError) as error:
                if not (self._driver.is_routed and _is_leader_change(error) and time.monotonic() < deadline):
                    raise
            time.sleep(RETRY_DELAY_SECONDS)

    @contextmanager
    def _acquire_driver(self) -> Iterator[neo4j.Driver]:
        with self.session_lock.acquire_shared(), self._translate_errors(), self._driver.acquire() as driver:
            yield driver

    @contextmanager
    def _open_session(self) -> Iterator[neo4j.Session]:
        with (
            self._acquire_driver() as driver,
            driver.session(
                database=self._access.database, bookmark_manager=self._bookmarks, default_access_mode=neo4j.READ_ACCESS
            ) as session,
        ):
            yield session

    @contextmanager
    def _translate_memory_errors(self) -> Iterator[None]:
        try:
            yield
        except Neo4jError as error:
            if error.code not in _OUT_OF_MEMORY_CODES:
                raise
            raise UnavailableError(
                f"Neo4j at {self._access.uri} ran out of memory ({error.code}), and rolled the transaction back. "
                "Send or request less at once, or give Neo4j a larger heap (for the managed one, "
                "GRAPHSVC_JAVA_OPTIONS=-Xmx2g)."
            ) from error

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        uri, server_directory = self._access.uri, self._access.server_directory
        try:
            with self._translate_memory_errors():
                yield
        except AuthError as error:
            raise UnavailableError(
                f"Neo4j at {uri} refused the user or password. Check GRAPHSVC_NEO4J_USER and GRAPHSVC_NEO4J_PASSWORD."
            ) from error
        except ConfigurationError as error:
            raise UnavailableError(f"GRAPHSVC_NEO4J_URI is not an address of Neo4j: {error}") from error
        except DriverError as error:
            raise UnavailableError(
                (server_directory and describe_full_disk(server_directory))
                or f"Neo4j does not answer at {uri} ({type(error).__name__}). "
                "Start it (`graphsvc up` starts the managed one) and try again."
            ) from error
        except (TransientError, DatabaseError) as error:
            raise UnavailableError(
                (server_directory and describe_full_disk(server_directory))
                or f"Neo4j at {uri} could not finish the work ({error.code}). Check its free disk space and its log. "
                "After a full disk it needs a restart, which `graphsvc up` gives the managed one."
            ) from error
        except ClientError as error:
            if error.code != "Neo.ClientError.Database.DatabaseNotFound":
                raise
            raise UnavailableError(
                f"Neo4j at {uri} has no database named {self._access.database!r}. Check GRAPHSVC_NEO4J_DATABASE."
            ) from error
