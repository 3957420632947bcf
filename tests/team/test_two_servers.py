"""Two `graphsvc serve` processes on one Neo4j, reached through its routing protocol."""

import json
import os
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from urllib.parse import urlsplit

import pytest

from graphsvc.config.processes import Daemon, find_free_port
from graphsvc.config.settings import Settings
from graphsvc.storage.derived_repository import DerivedRepository
from graphsvc.storage.token_repository import compute_token_id
from tests.support.graph import read_graph
from tests.support.mistakes import MISTAKE, build_repeated_mistake, build_shell_event
from tests.support.polling import wait_until
from tests.support.service import RunningService
from tests.support.sessions import make_failed_call, make_session, make_turn
from tests.support.skills import build_release_sessions

CONSOLIDATE = "mutation { consolidate }"
RESULTS_QUERY = """
query($command: String!) {
  recurrenceMap { edges { node { id title sessionCount steps { action } } } }
  pitfalls { id }
  preflight(command: $command, project: "shop") { message }
  status { counts { sessions turns episodes traces clusters entities pitfalls } }
}
"""
PRIVATE_TEXT = "quince-marmalade"


@pytest.fixture(scope="module")
def servers(neo4j_access, tmp_path_factory):
    variables = {
        "GRAPHSVC_NEO4J_URI": neo4j_access.uri.replace("bolt", "neo4j", 1),
        "GRAPHSVC_NEO4J_USER": neo4j_access.user,
        "GRAPHSVC_NEO4J_PASSWORD": neo4j_access.password,
        "GRAPHSVC_NEO4J_DATABASE": neo4j_access.database,
    }
    homes = [tmp_path_factory.mktemp("server") for _ in range(2)]
    with ExitStack() as stack:
        yield [start_server(stack, os.environ | variables | {"GRAPHSVC_HOME": str(home)}) for home in homes]


def start_server(stack, environment):
    settings = Settings.from_environment(environment)
    daemon, log = Daemon(settings.home / "serve.pid"), settings.home / "serve.log"
    stack.callback(daemon.stop)
    daemon.start([sys.executable, "-m", "graphsvc", "serve", "--port", str(find_free_port())], log=log, env=environment)
    assert wait_until(lambda: settings.address_file.exists() or not daemon.is_running())
    assert daemon.is_running(), log.read_text()
    return RunningService(settings, settings.address_file.read_text(), settings.owner_token_file.read_text())


@pytest.fixture
def tenant_views(servers):
    """One tenant, as a client of each server."""
    tenant = servers[0].create_tenant()
    return tenant, replace(tenant, url=servers[1].url)


def build_history():
    sessions = [
        make_session(f"release-{day}", make_turn("Cut a release", "npm test", "npm run build", "npm publish"), day=day)
        for day in range(4)
    ]
    return [*sessions, *build_repeated_mistake()]


def count_derivations(driver, tenant):
    query = "MATCH (tenant:Tenant {name: $name}) RETURN tenant.derivations"
    return driver.execute_query(query, name=tenant.name).records[0][0]


def test_one_server_serves_what_the_other_consolidated(tenant_views):
    first, second = tenant_views
    first.ingest(*build_history()[::2])
    second.ingest_and_consolidate(*build_history()[1::2])
    expected = second.query(RESULTS_QUERY, command=MISTAKE)
    assert expected["recurrenceMap"]["edges"]
    assert expected["preflight"]
    assert wait_until(lambda: first.query(RESULTS_QUERY, command=MISTAKE) == expected)


def test_concurrent_consolidation_requests_write_as_much_as_a_single_one(servers, tenant_views, driver, database):
    baseline_tenant = servers[0].create_tenant()
    baseline_tenant.ingest_and_consolidate(*build_history())

    with ThreadPoolExecutor(4) as pool:
        # Holding the lease queues the requests, so that they race for it when it is released.
        lease_holder = DerivedRepository(database, tenant_views[0].name, "a third server")
        with lease_holder.acquire_lease():
            tenant_views[0].ingest(*build_history())
            futures = [pool.submit(tenant.query, CONSOLIDATE) for tenant in tenant_views * 2]
            assert [tenant.get_counts()["episodes"] for tenant in tenant_views] == [0, 0]
            lease_holder.release_lease()
        assert all(future.result()["consolidate"] for future in futures)

    assert count_derivations(driver, tenant_views[0]) == count_derivations(driver, baseline_tenant) > 0
    assert read_graph(driver, tenant_views[0].name) == read_graph(driver, baseline_tenant.name)


def test_of_two_concurrent_decisions_on_two_servers_one_fails_and_names_the_other(tenant_views):
    tenant_views[0].ingest_and_consolidate(*build_release_sessions())
    [candidate] = tenant_views[0].query("{ candidates { id hash } }")["candidates"]

    def send_decision(tenant, verb):
        return tenant.request(f"/procedures/{candidate['id']}/{verb}", json.dumps(candidate | {"by": f"{verb}-user"}))

    verbs = ["approve", "reject"]
    with ThreadPoolExecutor(2) as pool:
        statuses, replies = zip(*pool.map(send_decision, tenant_views, verbs), strict=True)
    assert statuses.count(200) == 1
    winner = statuses.index(200)
    assert f"by {verbs[winner]}-user" in replies[1 - winner]["error"]["message"]
    [skill] = tenant_views[1].query("{ skills(status: null) { decisions { ruling } } }")["skills"]
    assert skill["decisions"] == [{"ruling": verbs[winner].upper()}]


def test_a_token_revoked_on_one_server_stops_working_on_the_other(servers, tenant_views):
    first, second = tenant_views
    assert second.request("/hooks/claude", b"{}")[0] == 200
    owner = replace(first, token=servers[0].owner_token)
    owner.query("mutation($id: ID!) { revokeToken(id: $id) }", id=compute_token_id(first.token))
    assert wait_until(lambda: second.request("/hooks/claude", b"{}")[0] == 401)


def test_the_log_holds_no_session_text_and_no_token(servers, tenant_views, driver):
    tenant, _ = tenant_views
    tenant.ingest_and_consolidate(
        make_session(
            "kept",
            make_turn(f"Make {PRIVATE_TEXT}", make_failed_call(f"cook {PRIVATE_TEXT}", f"no {PRIVATE_TEXT} left", 1)),
        )
    )
    assert PRIVATE_TEXT in repr(read_graph(driver, tenant.name))

    calls = [
        {"name": PRIVATE_TEXT},
        {"name": "preflight", "arguments": {"command": [PRIVATE_TEXT]}},
        {"name": [PRIVATE_TEXT]},
    ]
    documents = [
        *({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call} for call in calls),
        {"jsonrpc": "2.0", "id": 1, "method": PRIVATE_TEXT},
        {"jsonrpc": "2.0", "method": PRIVATE_TEXT},
        {"query": f'{{ nope(text: "{PRIVATE_TEXT}") }}'},
        {"query": RESULTS_QUERY, "variables": {"command": [PRIVATE_TEXT]}},
        {"id": PRIVATE_TEXT, "messages": PRIVATE_TEXT},
        build_shell_event("PreToolUse", f"cook {PRIVATE_TEXT}"),
    ]
    headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
    for path in ("/graphql", "/ingest", "/declarations", "/mcp", "/hooks/claude"):
        for body in [*map(json.dumps, documents), f'{{"{PRIVATE_TEXT}']:
            assert tenant.request(f"{path}?machine={PRIVATE_TEXT}", body, headers)[0] < 500
    address = urlsplit(tenant.url)
    with socket.create_connection((address.hostname, address.port)) as connection:
        connection.sendall(f"{PRIVATE_TEXT}\r\n\r\n".encode())
        connection.recv(1024)

    logs = "".join((server.settings.home / "serve.log").read_text() for server in servers)
    assert "Invalid HTTP request" in logs
    assert PRIVATE_TEXT not in logs
    assert tenant.token not in logs
