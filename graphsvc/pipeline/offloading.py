"""Moves large consolidations to a worker process, so that they neither delay hooks nor leave the service larger."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import suppress
from functools import lru_cache

from graphsvc.config.exception_logging import log_unexpected_error
from graphsvc.config.settings import Neo4jAccess
from graphsvc.config.worker_pools import create_worker_pool
from graphsvc.domain.errors import GraphsvcError, UnavailableError
from graphsvc.pipeline.consolidation import STATE_VERSION, Consolidator, SessionLimitError
from graphsvc.storage.database import Database
from graphsvc.storage.derived_repository import LeaseHeldError

MAX_IN_PROCESS_SESSIONS = 100
"""Bounds how long a consolidation can delay hooks, and how much memory it can leave allocated."""

type _Method = Callable[[Consolidator], None]


class OffloadingConsolidator(Consolidator):
    """Works in this process until `MAX_IN_PROCESS_SESSIONS` is exceeded, and then in a worker until it is stopped.

    The worker resumes from the stored progress, as another server would."""

    def __init__(self, database: Database, tenant: str, lease_holder: str) -> None:
        super().__init__(database, tenant, lease_holder, MAX_IN_PROCESS_SESSIONS)
        self._lease_holder = lease_holder
        self._worker_lock = threading.Lock()
        self._worker: ProcessPoolExecutor | None = None
        self._is_closed = False

    def try_to_consolidate(self) -> None:
        with self._worker_lock:
            if not (self._worker or self._is_closed):
                with suppress(SessionLimitError):
                    return super().try_to_consolidate()
            return self._run_in_worker(Consolidator.try_to_consolidate)

    def analyze_sessions_after(self, revision: int) -> None:
        """Start on an import while it is still sending. A few sessions changed after `revision` are left for later."""
        if self._facts.has_more_sessions_after(revision, MAX_IN_PROCESS_SESSIONS):
            with self._worker_lock:
                self._run_in_worker(Consolidator.analyze_sessions)

    def stop_idle_worker(self) -> bool:
        """Return whether no worker is left."""
        if self._worker_lock.acquire(blocking=False):
            self._stop_worker()
            self._worker_lock.release()
        return not self._worker

    def close(self) -> None:
        """Fail the running worker and every later consolidation, which would keep the process from exiting."""
        self._is_closed = True
        self._stop_worker()

    def _check_open(self) -> None:
        if self._is_closed:
            raise UnavailableError("The service is stopping. It resumes its work when it next starts.") from None

    def _stop_worker(self) -> None:
        worker, self._worker = self._worker, None
        if worker:
            worker.terminate_workers()

    def _run_in_worker(self, method: _Method) -> None:
        worker = self._worker = self._worker or create_worker_pool(1)
        try:
            with self._database.share_access() as access:
                # Checked here, because `close` can be called while `share_access` waits for a store rewrite.
                self._check_open()
                arguments = (STATE_VERSION, method, access, self._tenant, self._lease_holder)
                worker.submit(_call_consolidator, *arguments).result()
        except LeaseHeldError:
            raise
        except Exception as error:
            # The worker's connection may belong to a store that has been replaced since.
            self._stop_worker()
            self._check_open()
            if isinstance(error, BrokenExecutor):
                message = "The process that was finding what recurs died, possibly for lack of memory."
                logging.getLogger("graphsvc").warning(message)
                raise UnavailableError(f"{message} Nothing is lost, and the service resumes its work.") from None
            raise


def _call_consolidator(
    service_state_version: str, method: _Method, access: Neo4jAccess, tenant: str, lease_holder: str
) -> None:
    if service_state_version != STATE_VERSION:
        raise UnavailableError("graphsvc was updated while its service ran. Run `graphsvc down`, then `graphsvc up`.")
    try:
        method(_get_consolidator(access, tenant, lease_holder))
    except GraphsvcError:
        raise
    except Exception as error:
        # The traceback does not survive pickling.
        log_unexpected_error(error)
        raise


@lru_cache(1)
def _get_consolidator(access: Neo4jAccess, tenant: str, lease_holder: str) -> Consolidator:
    """The same object serves each call, because it retains the episodes that it has analysed."""
    database = Database(access)
    database.connect()
    return Consolidator(database, tenant, lease_holder)
