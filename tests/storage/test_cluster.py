"""Retries against the real server, with the routing table that a cluster gives during an election."""

import socket
from dataclasses import replace

import pytest
from neo4j import Session
from neo4j._sync.io import Neo4jPool

from graphsvc.domain.access import Role
from graphsvc.domain.errors import UnavailableError
from graphsvc.safety.callers import Caller
from graphsvc.storage import database as database_module
from graphsvc.storage import nodes
from graphsvc.storage.database import Database
from graphsvc.storage.token_repository import add_token, find_caller
from tests.support.threads import is_test_thread


@pytest.fixture(autouse=True)
def short_driver_retries(monkeypatch):
    """Shorten the driver's retry timeout, so that it makes two attempts."""
    monkeypatch.setattr(database_module, "RETRY_SECONDS", 0.1)


@pytest.fixture
def routed_database(neo4j_access, service):
    database = Database(replace(neo4j_access, uri=neo4j_access.uri.replace("bolt", "neo4j", 1)))
    yield database
    database.close()


def remove_role(monkeypatch, role, table_count):
    """Removes `role` from the next `table_count` routing tables. Returns the list of the tables changed so far."""
    fetch_routing_info, changed_tables = Neo4jPool.fetch_routing_info, []

    def fetch_without_role(*arguments, **options):
        (table,) = fetch_routing_info(*arguments, **options)
        if len(changed_tables) < table_count:
            table["servers"] = [server for server in table["servers"] if server["role"] != role]
            changed_tables.append(table)
        return [table]

    monkeypatch.setattr(Neo4jPool, "fetch_routing_info", fetch_without_role)
    return changed_tables


def test_a_write_is_retried_beyond_the_drivers_timeout_during_an_election(routed_database, tenant, monkeypatch):
    changed_tables = remove_role(monkeypatch, "WRITE", 3)
    add_token(routed_database, tenant.name, Caller(tenant.name, Role.AGENT), None)
    assert len(changed_tables) == 3
    assert find_caller(routed_database, tenant.name).tenant == tenant.name


def test_a_neomodel_read_waits_for_an_election(routed_database, tenant, monkeypatch):
    changed_tables = remove_role(monkeypatch, "WRITE", 3)
    token = routed_database.read_record(lambda: nodes.Token.nodes.get(tenant=tenant.name))
    assert (token.tenant, len(changed_tables)) == (tenant.name, 3)


def test_a_token_is_looked_up_on_the_leader_and_health_needs_none(routed_database, tenant, monkeypatch):
    monkeypatch.setattr(database_module, "LEADER_CHANGE_TIMEOUT_SECONDS", 0)
    remove_role(monkeypatch, "WRITE", 1000)
    routed_database.check_connection()
    with pytest.raises(UnavailableError):
        find_caller(routed_database, tenant.token)


@pytest.mark.parametrize("scheme", ["bolt", "neo4j"])
def test_a_stopped_server_is_not_retried(scheme, neo4j_access, monkeypatch):
    execute_write, calls = Session.execute_write, []

    def count_call(session, work):
        if is_test_thread():
            calls.append(work)
        return execute_write(session, work)

    with socket.socket() as closed_port:
        closed_port.bind(("127.0.0.1", 0))
        uri = f"{scheme}://127.0.0.1:{closed_port.getsockname()[1]}"
        database = Database(replace(neo4j_access, uri=uri, pid_file=None))
        monkeypatch.setattr(Session, "execute_write", count_call)
        with pytest.raises(UnavailableError, match="does not answer"):
            database.run_statement("RETURN 1")
        database.close()
    assert len(calls) == 1
