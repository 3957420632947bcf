"""Checks whether the managed server is usable. An open port is not enough: Bolt listens before the database opens."""

import time
from enum import Enum, auto

from graphsvc.config.disk import describe_full_disk
from graphsvc.config.processes import Daemon
from graphsvc.config.settings import Neo4jAccess
from graphsvc.domain.errors import UnavailableError
from graphsvc.neo4j_server.layout import Layout
from graphsvc.neo4j_server.ports import create_resolver
from graphsvc.neo4j_server.server_logs import has_finished_starting

_START_TIMEOUT_SECONDS = 180
_QUERY_TIMEOUT_SECONDS = 30
_RETRY_DELAY_SECONDS = 0.5
# A healthy server returns these for a while. A server that fails the probe is killed.
_TEMPORARY_ERROR_CODES = (
    # A few wrong passwords typed in Browser lock out the right one too, for several seconds.
    "Neo.ClientError.Security.AuthenticationRateLimit",
    # Other transactions hold all of the memory pool, or all of the Bolt threads.
    "Neo.TransientError.General.MemoryPoolOutOfMemoryError",
    "Neo.TransientError.Request.NoThreadsAvailable",
)


class ProbeResult(Enum):
    READY = auto()
    WRONG_PASSWORD = auto()
    UNAVAILABLE = auto()


def require_disk_space(daemon: Daemon, layout: Layout) -> None:
    """If the server's disk is full, kill `daemon` and raise `UnavailableError`.

    The server gets SIGKILL because a graceful shutdown on a full disk can corrupt its transaction log.
    """
    if message := describe_full_disk(layout.root):
        daemon.stop(grace_seconds=0)
        raise UnavailableError(message)


def wait_until_started(daemon: Daemon, layout: Layout) -> bool:
    """Wait until the server logs that it has started. Return False if it exits or the wait times out."""
    deadline = time.monotonic() + _START_TIMEOUT_SECONDS
    while daemon.is_running() and time.monotonic() < deadline:
        if has_finished_starting(layout):
            return True
        # With no disk space for its log, the server neither logs its start nor exits.
        require_disk_space(daemon, layout)
        time.sleep(0.05)
    return False


def run_probe_query(access: Neo4jAccess) -> ProbeResult:
    """Run `RETURN 1` with `access`, retrying while the server is busy or rate-limits authentication."""
    from neo4j import GraphDatabase
    from neo4j.exceptions import AuthError, DriverError, Neo4jError

    deadline = time.monotonic() + _QUERY_TIMEOUT_SECONDS
    with GraphDatabase.driver(
        access.uri,
        auth=(access.user, access.password),
        resolver=create_resolver(access),
        telemetry_disabled=True,
        connection_acquisition_timeout=_QUERY_TIMEOUT_SECONDS,
    ) as driver:
        while time.monotonic() < deadline:
            try:
                with driver.session(database=access.database) as session:
                    session.run("RETURN 1").consume()
                return ProbeResult.READY
            except AuthError:
                return ProbeResult.WRONG_PASSWORD
            except (DriverError, Neo4jError) as error:
                if getattr(error, "code", None) not in _TEMPORARY_ERROR_CODES:
                    break
                time.sleep(_RETRY_DELAY_SECONDS)
    return ProbeResult.UNAVAILABLE
