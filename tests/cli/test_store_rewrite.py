"""Erasure on the managed Neo4j server, which rewrites the store so that no erased text stays on disk."""

import os
import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace

import neo4j
import pytest

from graphsvc.config.processes import Daemon
from graphsvc.neo4j_server.layout import Layout
from graphsvc.neo4j_server.store import Store
from tests.support.command_line import CommandLine
from tests.support.mistakes import build_repeated_mistake
from tests.support.polling import wait_until
from tests.support.service import RunningService
from tests.support.sessions import make_session, make_shipping_session, make_turn
from tests.support.tenant import Tenant

STORE_REWRITE_SECONDS = 11
WRITE_INTERVAL_SECONDS = 3
RECALL = "query($query: String!) { recall(query: $query) { id } }"
FORGET = "mutation($id: String) { forget(session: $id) { mayLinger } }"


def build_private_session(word):
    """Neo4j packs and splits strings, so a byte search reliably finds only a short `word` repeated in long text."""
    return make_session(f"about-{len(word)}", make_turn(f"Plan the {word}, then. " * 40, f"echo {word}"))


def find_files_containing(home, word):
    return [file for file in home.rglob("*") if file.is_file() and word.encode() in file.read_bytes()]


@pytest.fixture(scope="module")
def user(tmp_path_factory):
    """One home for all tests of this module, each in a tenant of its own, because starting Neo4j is slow."""
    cli = CommandLine(tmp_path_factory.mktemp("user"))
    try:
        cli.get_output("up", "--no-import")
        yield cli
    finally:
        cli.get_output("down")


def run_cypher(user, query):
    access = user.get_json("browser")
    auth = access["user"], access["password"]
    with neo4j.GraphDatabase.driver(access["uri"], auth=auth, telemetry_disabled=True) as driver:
        return [record.values() for record in driver.execute_query(query).records]


def read_service(home):
    return RunningService(None, (home / "service-url").read_text(), (home / "owner-token").read_text())


@pytest.mark.neo4j
@pytest.mark.slow
def test_forget_removes_the_text_from_disk_and_keeps_concurrent_writes(user):
    home = user.home
    service = read_service(home)
    owner, other_tenant = Tenant("default", service.owner_token, service.url), service.create_tenant()
    owner.ingest_and_consolidate(
        build_private_session("zebrafish"), build_private_session("quagga"), make_shipping_session("public")
    )
    other_tenant.ingest_and_consolidate(make_shipping_session("first"))
    pitfall_tenant = service.create_tenant()
    pitfall_tenant.ingest_and_consolidate(*build_repeated_mistake())
    run_cypher(user, "MATCH (pitfall:Pitfall) SET pitfall.id = 'inherited', pitfall.former_ids = ['merged']")
    assert any("fulltext" in str(file) for file in find_files_containing(home, "zebrafish"))
    assert owner.query(RECALL, query="zebrafish")["recall"]
    run_cypher(
        user,
        """MATCH (session:Session {id: 'public'})
        CREATE (:Team {name: 'web'})<-[:WRITTEN_BY]-(memo:Memo:Pinned {day: date('2026-01-05')})
        CREATE (memo)-[:ABOUT {stars: 3}]->(session)""",
    )

    with ThreadPoolExecutor() as pool:
        forget_future = pool.submit(owner.query, FORGET, id=build_private_session("zebrafish").id)
        acknowledged_count = 1
        while not wait([forget_future], timeout=WRITE_INTERVAL_SECONDS).done:
            response = other_tenant.ingest_and_consolidate(make_shipping_session(f"meanwhile-{acknowledged_count}"))
            acknowledged_count += response["new_sessions"]
        assert forget_future.result() == {"forget": {"mayLinger": False}}
        assert not find_files_containing(home, "zebrafish")
        assert find_files_containing(home, "quagga")
        assert [len(owner.query(RECALL, query=word)["recall"]) for word in ("zebrafish", "quagga")] == [0, 1]
        assert (owner.get_counts()["episodes"], other_tenant.get_counts()["episodes"]) == (2, acknowledged_count)
    query = """MATCH (team:Team)<-[:WRITTEN_BY]-(memo:Memo:Pinned)-[about:ABOUT]->(session:Session)
        RETURN team.name, memo.day.year, about.stars, session.id"""
    assert run_cypher(user, query) == [["web", 2026, 3, "public"]]
    query = "MATCH (pitfall:Pitfall) RETURN pitfall.id, pitfall.former_ids, COUNT { (pitfall)-[:SEEN_IN]->() }"
    assert run_cypher(user, query) == [["inherited", ["merged"], 8]]


@pytest.mark.neo4j
@pytest.mark.slow
def test_rewrite_that_is_killed_finishes_at_the_next_start_and_keeps_other_sessions(user):
    """FORGET_KILLS sets the number of kills, which are spread over the duration of a rewrite."""
    kill_count, generator = int(os.environ.get("FORGET_KILLS", "1")), random.Random(0)
    words = [f"{'o' * number}kapi" for number in range(kill_count, 0, -1)]
    home, layout = user.home, Layout(user.home)

    def restart_service(tenant):
        user.get_output("up", "--no-import")
        assert wait_until(
            lambda: not layout.rewrite_marker.exists() and not layout.staging_home.exists(), timeout_seconds=180
        )
        return replace(tenant, url=read_service(home).url)

    owner = read_service(home).create_tenant("OWNER")
    owner.ingest_and_consolidate(*map(build_private_session, words), make_shipping_session("public"))
    for number, word in enumerate(words):
        assert find_files_containing(home, word)
        with ThreadPoolExecutor() as pool:
            pool.submit(owner.query, FORGET, id=build_private_session(word).id)
            assert wait_until(layout.staging_home.exists, timeout_seconds=60, interval_seconds=0.01)
            time.sleep(STORE_REWRITE_SECONDS * (number + generator.random()) / kill_count)
            for pid in filter(None, (Daemon(file).pid for file in (home / "service.pid", layout.pid_file))):
                os.kill(pid, signal.SIGKILL)
        owner = restart_service(owner)
        assert not find_files_containing(home, word)
        assert owner.get_counts()["episodes"] == kill_count - number


def test_interrupted_store_replacement_is_finished_idempotently(tmp_path):
    layout = Layout(tmp_path)
    for directory, name in ((layout.data, "half-deleted"), (layout.staging_home, "whole")):
        (directory / name).mkdir(parents=True)
    Store(layout).schedule_replacement(layout.staging_home)
    for _ in range(2):
        Store(layout).finish_replacement()
        assert [entry.name for entry in layout.data.iterdir()] == ["whole"]
