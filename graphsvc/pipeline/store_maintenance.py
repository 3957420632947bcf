"""The operations that can replace or restart the store, one at a time: `forget`, redaction, and reviving Neo4j."""

import logging
import threading
from collections.abc import Callable

from graphsvc.config.exception_logging import log_unexpected_error, suppress_and_log_errors
from graphsvc.config.files import write_private_file
from graphsvc.domain.errors import UnavailableError
from graphsvc.neo4j_server import ManagedNeo4j
from graphsvc.pipeline.archive_repository import Erasure
from graphsvc.pipeline.erasure import erase, get_request_id, plan_erasure
from graphsvc.pipeline.store_rewrite import rewrite_store
from graphsvc.pipeline.stored_redaction import redact_stored_data
from graphsvc.pipeline.tenant import Tenant
from graphsvc.storage.database import Database
from graphsvc.storage.tenant_repository import list_tenant_states

REDACTION_RETRY_SECONDS = 10.0


class StoreMaintenance:
    def __init__(
        self, database: Database, managed: ManagedNeo4j | None, lease_holder: str, get_tenant: Callable[[str], Tenant]
    ) -> None:
        self._database, self._managed = database, managed
        self._lease_holder, self._get_tenant = lease_holder, get_tenant
        self._lock = threading.Lock()

    def forget(self, tenant: Tenant, session_id: str | None, project: str | None, actor: str) -> Erasure:
        with self._lock:
            if self._managed:
                # Raises for an unknown name before a store rewrite is scheduled.
                plan_erasure(tenant, session_id, project, actor)
            self._schedule_store_rewrite()
            erasure = erase(tenant, session_id, project, actor)
            tenant.preflight.sessions.forget(set(erasure.session_ids))
            tenant.consolidate()
            self._rewrite_store_if_due("It is gone from the graph, but Neo4j's files may still hold its text")
            tenant.archive.finish_forget(get_request_id(session_id, project))
            return erasure

    def remove_old_text(self, stopping: threading.Event) -> None:
        """Redact data that an earlier release stored, then run any pending store rewrite."""
        while not self._try_redaction(stopping):
            if stopping.wait(REDACTION_RETRY_SECONDS):
                return
        with self._lock, suppress_and_log_errors():
            self._rewrite_store_if_due("Neo4j's files may still hold text that was redacted or forgotten")

    def restart_neo4j(self, managed: ManagedNeo4j) -> bool:
        """Start the server unless it answers a query, and reconnect. Return False while `forget` may replace it."""
        if not self._lock.acquire(blocking=False):
            return False
        try:
            # Started outside `session_lock`, so that requests fail at once and do not queue up meanwhile.
            self._database.reconnect(managed.ensure_running())
        finally:
            self._lock.release()
        return True

    def _try_redaction(self, stopping: threading.Event) -> bool:
        """Redact stored data. Return False if Neo4j is unavailable or the service is stopping, so it must rerun."""
        with self._lock:
            try:
                return not any(
                    stopping.is_set() for _ in redact_stored_data(self._database, self._schedule_store_rewrite)
                )
            except UnavailableError:
                return False
            except Exception as error:
                log_unexpected_error(error)
                return True

    def _schedule_store_rewrite(self) -> None:
        if self._managed:
            write_private_file(self._managed.rewrite_marker, "")

    def _rewrite_store_if_due(self, consequence: str) -> None:
        """`consequence` starts the error message if the rewrite fails."""
        if self._managed and self._managed.rewrite_marker.exists():
            try:
                # The rewrite keeps former project names and stable ids, which only a consolidation brings up to date.
                for state in list_tenant_states(self._database):
                    self._get_tenant(state.name).consolidate()
                rewrite_store(self._database, self._managed, self._lease_holder)
            except (UnavailableError, OSError) as error:
                message = (
                    f"{consequence}, as the move to a fresh store failed. "
                    f"The service tries again when it next starts. The cause: {error}"
                )
                logging.getLogger("graphsvc").warning(message)
                raise UnavailableError(message) from error
