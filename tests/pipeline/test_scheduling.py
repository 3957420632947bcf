"""When a consolidation becomes due, and when it is retried."""

from itertools import accumulate
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from graphsvc.pipeline import consolidation
from graphsvc.pipeline.schedule import IDLE_SECONDS, MAX_LAG_SECONDS, ConsolidationSchedule
from graphsvc.storage.derived_repository import LEASE_SECONDS, LeaseHeldError
from graphsvc.storage.tenant_repository import TenantState


def find_start_time(analysis_durations):
    """Return the time of the first consolidation, if writes never pause."""
    schedule = ConsolidationSchedule()
    start_times = accumulate(analysis_durations, initial=0)
    for revision, (now, seconds) in enumerate(zip(start_times, analysis_durations, strict=False), 1):
        schedule.observe_state(TenantState(revision, derived_revision=0, derivations=0), now)
        if schedule.is_due(now):
            return now
        schedule.record_analysis(seconds)
    return None


def test_steady_writes_are_consolidated_after_the_maximum_lag():
    assert find_start_time([1] * 100) == MAX_LAG_SECONDS


def test_an_import_that_outpaces_the_analysis_is_not_interrupted():
    assert find_start_time([2, 5, 12, 30, 70, 170, 400]) is None


def test_a_single_write_is_consolidated_after_a_pause():
    schedule = ConsolidationSchedule()
    schedule.observe_state(TenantState(1, derived_revision=0, derivations=0), 100)
    assert [schedule.is_due(100 + seconds) for seconds in (IDLE_SECONDS / 2, IDLE_SECONDS)] == [False, True]


def test_retries_back_off_until_a_consolidation_finishes():
    schedule, attempt_times = ConsolidationSchedule(), []
    for now in range(100, 120):
        schedule.observe_state(TenantState(1, derived_revision=1, derivations=1, has_deferred_keys=True), now)
        if not schedule.is_backing_off(now):
            attempt_times.append(now)
            schedule.record_failure(now)
    assert attempt_times == [100, 102, 106, 114]
    schedule.observe_state(TenantState(2, derived_revision=1, derivations=2), 120)
    assert not schedule.is_backing_off(120)


def test_the_lease_timeout_starts_after_the_first_attempt(monkeypatch):
    consolidator = consolidation.Consolidator(None, "tenant", "server")
    consolidator.try_to_consolidate = attempt = Mock(side_effect=LeaseHeldError)
    clock = SimpleNamespace(monotonic=lambda: attempt.call_count * 3 * LEASE_SECONDS, sleep=lambda _: None)
    monkeypatch.setattr(consolidation, "time", clock)
    with pytest.raises(LeaseHeldError):
        consolidator.consolidate()
    assert attempt.call_count == 2
