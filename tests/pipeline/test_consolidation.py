"""Tests that consolidation is incremental, exclusive and resumable."""

import pytest
from neo4j.exceptions import ServiceUnavailable

from graphsvc.domain.errors import UnavailableError
from graphsvc.pipeline.consolidation import Consolidator
from graphsvc.storage.database import Transaction
from graphsvc.storage.derived_repository import DerivedRepository, LeaseHeldError
from graphsvc.storage.fact_repository import FactRepository
from tests.support.graph import read_graph
from tests.support.polling import wait_until
from tests.support.sessions import make_session, make_shipping_session, make_turn


@pytest.fixture
def failing_queries(monkeypatch):
    """A mutable set of query names. Running one of them raises `ServiceUnavailable`."""
    monkeypatch.setattr("graphsvc.storage.database.RETRY_SECONDS", 0)
    run, query_names = Transaction.run, set()

    def drop_connection(self, query, /, **parameters):
        if query in query_names:
            raise ServiceUnavailable
        return run(self, query, **parameters)

    monkeypatch.setattr(Transaction, "run", drop_connection)
    return query_names


def test_connection_loss_during_a_write_raises_and_stores_nothing(failing_queries, database, tenant, driver):
    failing_queries.add("facts/write_turns")
    with pytest.raises(UnavailableError, match=r"Neo4j does not answer at \S+ \(ServiceUnavailable\)"):
        FactRepository(database, tenant.name).store_sessions([make_shipping_session("a")])
    assert read_graph(driver, tenant.name) == ([], [])


def test_another_server_finishes_an_interrupted_consolidation(failing_queries, database, service, driver):
    reference_tenant, interrupted_tenant = service.create_tenant(), service.create_tenant()
    reference_tenant.ingest_and_consolidate(make_shipping_session("a"), make_shipping_session("b"))
    failing_queries.add("recurrence/write_traces")
    FactRepository(database, interrupted_tenant.name).store_sessions(
        [make_shipping_session("a"), make_shipping_session("b")]
    )
    with pytest.raises(UnavailableError):
        Consolidator(database, interrupted_tenant.name, "first server").consolidate()
    failing_queries.clear()
    interrupted_tenant.query("mutation { consolidate }")
    assert read_graph(driver, interrupted_tenant.name) == read_graph(driver, reference_tenant.name)


def test_only_one_server_consolidates_a_tenant_at_a_time(database, tenant):
    with DerivedRepository(database, tenant.name, "first server").acquire_lease(), pytest.raises(LeaseHeldError):
        Consolidator(database, tenant.name, "second server").try_to_consolidate()


def test_only_what_changed_is_written(tenant, monkeypatch):
    tenant.ingest_and_consolidate(*(make_shipping_session(name) for name in "abc"))
    run, written = Transaction.run, {}

    def count_rows(self, query, /, **parameters):
        if "/write_" in query and not query.startswith("facts/") and parameters["tenant"] == tenant.name:
            written[query.partition("/write_")[2]] = len(parameters["rows"])
        return run(self, query, **parameters)

    monkeypatch.setattr(Transaction, "run", count_rows)
    tenant.ingest_and_consolidate(make_session("d", make_turn("What does the cart do?")))
    assert [written[kind] for kind in ("projects", "sessions", "episodes")] == [1, 1, 1]
    assert written.keys().isdisjoint({"entities", "clusters", "traces", "pitfalls", "candidates", "skills", "rules"})


def test_stored_sessions_are_consolidated_in_the_background(tenant):
    tenant.ingest(make_shipping_session("a"), make_shipping_session("b"))
    assert wait_until(lambda: tenant.get_counts()["traces"])
    assert tenant.get_counts()["clusters"] == 2
