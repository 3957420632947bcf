"""Decides when a tenant that has new facts is consolidated."""

from graphsvc.config.supervision import compute_backoff
from graphsvc.storage.tenant_repository import TenantState

IDLE_SECONDS = 2.0
IDLE_SHARE = 0.1
"""After a long series of writes, a pause counts only from this share of its duration. An import can stall."""
MAX_LAG_SECONDS = 60.0
LAG_PER_WORK_SECOND = 10
"""While writes go on, the lag can reach this multiple of the last consolidation, or of the longest analysis since.

Otherwise a long import would run the global steps every `MAX_LAG_SECONDS`, which takes quadratic time."""


class ConsolidationSchedule:
    """One tenant's timing. Times are seconds on the monotonic clock."""

    def __init__(self) -> None:
        self._revision = self._derivations = -1
        self._changed_at = self._behind_since = self._work_seconds = self._failed_at = 0.0
        self._failure_count = 0

    def observe_state(self, state: TenantState, now: float) -> None:
        if self._revision <= state.derived_revision:
            self._behind_since = now
        if self._revision != state.revision:
            self._revision, self._changed_at = state.revision, now
        if self._derivations != state.derivations:
            self._derivations, self._failure_count = state.derivations, 0

    def is_due(self, now: float) -> bool:
        """Return whether writes have paused, or the derived nodes have been behind for too long."""
        min_pause = max(IDLE_SECONDS, IDLE_SHARE * (self._changed_at - self._behind_since))
        max_lag = max(MAX_LAG_SECONDS, LAG_PER_WORK_SECOND * self._work_seconds)
        return now - self._changed_at >= min_pause or now - self._behind_since >= max_lag

    def is_backing_off(self, now: float) -> bool:
        """Return whether it is too soon to retry. Each attempt can start a worker and repeat a global step."""
        return now - self._failed_at < compute_backoff(self._failure_count)

    def record_failure(self, now: float) -> None:
        self._failed_at, self._failure_count = now, self._failure_count + 1

    def record_consolidation(self, seconds: float) -> None:
        self._work_seconds = seconds

    def record_analysis(self, seconds: float) -> None:
        self._work_seconds = max(self._work_seconds, seconds)
