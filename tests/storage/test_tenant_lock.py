"""Tests that a query which waits for a tenant's lock cannot deadlock with the holder."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from graphsvc.storage.resources import load_query
from tests.support.polling import wait_until

LEASE = {"holder": "server", "seconds": 0, "lease_count": 1}
LOCKING_QUERIES = {
    "derived/acquire_lease": LEASE,
    "derived/finish_consolidation": LEASE | {"revision": 0, "added_changes": 0, "has_deferred_keys": False},
    "derived/release_lease": LEASE | {"result": {}},
    "derived/renew_lease": LEASE,
    "derived/set_tenant": {"properties": {"embedded_revision": 0}},
    "distillation/lock_jobs": {"retention_seconds": 0},
    "erasure/delete_nodes": {"nodes": {}},
    "erasure/finish_deletion": {"revision": 0},
    "facts/increment_revision": {},
    "llm/mark_session_read": {"id": "session", "revision": 0},
    "redaction/save_progress": {"checkpoint": None, "version": None},
    "tenants/reset_revision": {},
    "tokens/add_token": {"hash": "lock test", "role": "AGENT", "label": None, "redaction_version": 0},
}
LIST_BLOCKED = (
    "SHOW TRANSACTIONS YIELD status, parameters WHERE status STARTS WITH 'Blocked' AND parameters.tenant = $name"
)


@pytest.mark.parametrize("query", LOCKING_QUERIES)
def test_a_waiting_query_does_not_deadlock_with_the_lock_holder(query, tenant, driver):
    """The transactions are not managed, so the driver does not retry them after a deadlock."""

    def run_query(runner, name):
        return runner.run(load_query(name), tenant=tenant.name, **LOCKING_QUERIES[name]).data()

    with driver.session() as holder, driver.session() as waiter, ThreadPoolExecutor(1) as executor:
        assert run_query(holder, "derived/acquire_lease")
        with holder.begin_transaction() as transaction:
            [first] = run_query(transaction, "facts/increment_revision")
            waiting_query = executor.submit(run_query, waiter, query)
            assert wait_until(lambda: driver.execute_query(LIST_BLOCKED, name=tenant.name).records, 30, 0.01)
            [second] = run_query(transaction, "facts/increment_revision")
        waiting_query.result()
    assert second["revision"] == first["revision"] + 1
