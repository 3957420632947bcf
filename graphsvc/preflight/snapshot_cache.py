"""Keeps one tenant's pre-flight `Snapshot` current on this server."""

import threading

from graphsvc.preflight.index import Snapshot
from graphsvc.preflight.learned_index import LearnedIndex
from graphsvc.preflight.repository import PreflightRepository
from graphsvc.storage.database import Database
from graphsvc.storage.tenant_repository import TenantRepository, TenantState


class SnapshotCache:
    """After a consolidation, what people reviewed is loaded again, with the pitfalls and prerequisites that changed.

    After a decision, only the records of its subject are."""

    def __init__(self, database: Database, tenant: str) -> None:
        self.snapshot = Snapshot([], LearnedIndex())
        self.version: tuple[int, str | None] = (0, None)
        """The `derivations` and `radii_digest` of the tenant at the last reload."""
        self._revision = 0
        self._repository = PreflightRepository(database, tenant)
        self._get_state = TenantRepository(database, tenant).get_state
        # Two locks, so that a decision does not wait for a reload.
        self._reload_lock, self._update_lock = threading.Lock(), threading.Lock()

    def is_current(self, state: TenantState) -> bool:
        return (state.derivations, state.radii_digest) == self.version and state.revision <= self._revision

    def refresh(self) -> None:
        with self._reload_lock:
            state = self._get_state()
            version = state.derivations, state.radii_digest
            if version == self.version:
                self.apply_decisions()
                return
            unchanged = self.snapshot.blast_index if state.radii_digest == self.version[1] else None
            reloaded = self._repository.load_snapshot(self.snapshot.learned, unchanged)
            with self._update_lock:
                self._publish_snapshot(reloaded, state.revision)
            self.version = version

    def apply_decisions(self) -> None:
        with self._update_lock:
            self._publish_snapshot(self.snapshot, self._revision)

    def _publish_snapshot(self, snapshot: Snapshot, revision: int) -> None:
        """Serve `snapshot`, updated with the decisions after `revision`."""
        current_revision = self._get_state().revision
        self.snapshot = (
            snapshot if current_revision == revision else self._repository.update_snapshot(snapshot, revision)
        )
        self._revision = current_revision
