"""Tests consolidation in a worker process."""

import multiprocessing

import pytest

from graphsvc.domain.errors import UnavailableError
from graphsvc.pipeline import offloading
from graphsvc.pipeline.consolidation import Consolidator
from graphsvc.pipeline.service import Service
from graphsvc.storage.derived_repository import DerivedRepository, LeaseHeldError
from graphsvc.storage.fact_repository import FactRepository
from graphsvc.storage.tenant_repository import TenantRepository
from tests.support.graph import read_graph
from tests.support.polling import wait_until
from tests.support.sessions import make_shipping_session

SESSION_LIMIT = 2


@pytest.fixture
def consolidator(database, tenant, monkeypatch):
    """The only consolidator of `tenant`."""
    monkeypatch.setattr(Service, "_consolidate_when_idle", lambda *_: None)
    monkeypatch.setattr(offloading, "MAX_IN_PROCESS_SESSIONS", SESSION_LIMIT)
    consolidator = offloading.OffloadingConsolidator(database, tenant.name, "server")
    yield consolidator
    consolidator.close()


def test_a_worker_finishes_the_work_that_exceeds_the_limit(consolidator, database, tenant, service, driver):
    facts, sessions = FactRepository(database, tenant.name), list(map(make_shipping_session, "abc"))
    other_processes = set(multiprocessing.active_children())
    facts.store_sessions(sessions[:SESSION_LIMIT])
    consolidator.analyze_sessions_after(0)
    consolidator.consolidate()
    assert set(multiprocessing.active_children()) <= other_processes

    # One more session is within the limit, but its global step is not.
    facts.store_sessions(sessions[SESSION_LIMIT:])
    consolidator.consolidate()
    [worker] = set(multiprocessing.active_children()) - other_processes
    offloaded_graph = read_graph(driver, tenant.name)

    with DerivedRepository(database, tenant.name, "another server").acquire_lease(), pytest.raises(LeaseHeldError):
        consolidator.try_to_consolidate()
    assert consolidator.stop_idle_worker()
    assert wait_until(lambda: worker not in multiprocessing.active_children())

    reference_tenant = service.create_tenant()
    for batch in (sessions[:SESSION_LIMIT], sessions[SESSION_LIMIT:]):
        FactRepository(database, reference_tenant.name).store_sessions(batch)
        Consolidator(database, reference_tenant.name, "server").consolidate()
    assert offloaded_graph == read_graph(driver, reference_tenant.name)


def test_a_new_worker_replaces_one_that_died(consolidator, database, tenant):
    other_processes = set(multiprocessing.active_children())
    FactRepository(database, tenant.name).store_sessions(list(map(make_shipping_session, "abc")))
    consolidator.analyze_sessions_after(0)
    assert TenantRepository(database, tenant.name).get_progress().analyzed == 3
    [worker] = set(multiprocessing.active_children()) - other_processes
    worker.kill()
    with pytest.raises(UnavailableError, match="died"):
        consolidator.consolidate()
    consolidator.consolidate()
    assert tenant.get_counts()["clusters"] > 0


def test_no_worker_starts_after_close(consolidator, database, tenant):
    other_processes = set(multiprocessing.active_children())
    FactRepository(database, tenant.name).store_sessions(list(map(make_shipping_session, "abc")))
    consolidator.close()
    with pytest.raises(UnavailableError, match="stopping"):
        consolidator.consolidate()
    assert set(multiprocessing.active_children()) <= other_processes


def test_a_worker_with_other_code_than_its_service_does_nothing():
    with pytest.raises(UnavailableError, match="was updated"):
        offloading._call_consolidator("an earlier version", Consolidator.try_to_consolidate, None, "tenant", "server")
