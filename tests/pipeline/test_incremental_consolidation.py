"""However sessions arrive and wherever a consolidation stops, the result equals that of `rebuild`."""

import random
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec.structs import replace

from graphsvc.domain.errors import UnavailableError
from graphsvc.pipeline import consolidation
from graphsvc.pipeline.service import Service
from graphsvc.pipeline.stages import analysis, summaries
from graphsvc.pipeline.tenant import Tenant
from graphsvc.pitfalls.models import PitfallStatus
from graphsvc.rules.models import RuleStatus
from graphsvc.skills.lifecycle import SkillStatus
from graphsvc.skills.versions import build_version
from graphsvc.storage.database import Transaction
from tests.support.graph import read_graph
from tests.support.mistakes import build_repeated_mistake
from tests.support.sessions import derive, make_session, make_shell_call, make_shipping_session, make_turn
from tests.support.skills import build_release_session, build_routine_session
from tests.support.threads import is_test_thread

CONSTANT_ID = "call_Zk83hQp1xV7mT2rB9wLc4dNe"


def build_recurring_sessions(count):
    """Return `count` pieces of evidence for each of two candidates, a pitfall and a mined rule."""
    return [
        session
        for number in range(count)
        for session in (
            build_release_session(number),
            build_routine_session(100 + number, f"vaultctl snapshot --label n{number}", "vaultctl verify --all"),
            build_repeated_mistake()[number],
            make_session(f"order-{number}", make_turn("never deploy on fridays"), day=number),
        )
    ]


def build_related_sessions():
    """Return sessions whose root, project or copied turns depend on which of the others have arrived."""
    original = make_shipping_session("original", day=7, cwd="/home/a/north/web")
    fork = make_session("a-fork", *original.turns, make_turn("Now deploy", "make deploy"), day=7, cwd=original.cwd)
    fork = replace(fork, turns=original.turns + fork.turns[1:])
    constant_id_sessions = [
        make_session(name, make_turn("Check it", replace(make_shell_call(command), id=CONSTANT_ID)), day=day)
        for name, command, day in (("lint", "make lint", 8), ("lint-copy", "make lint", 8), ("test", "make test", 9))
    ]
    # One directory has had two remotes, so the time of a session that records none decides its project.
    reused_directory = [
        make_session(f"mount-{day}", make_turn("Build it", "make"), day=day, cwd="/workspace", remote=remote)
        for day, remote in ((1, "git.test/n/alpha"), (2, None), (8, None), (9, "git.test/n/beta"))
    ]
    return [
        original,
        fork,
        replace(fork, turns=original.turns),
        make_shipping_session("subagent", day=7, cwd="/home/a/scratch", parent_id="original"),
        replace(original, id="agent-copy", project="elsewhere", sent_by_agent=True),
        make_shipping_session("namesake", day=8, cwd="/home/a/south/web"),
        *constant_id_sessions,
        *reused_directory,
    ]


@pytest.fixture
def start_server(database, tenant, monkeypatch):
    """Creates the state of a server that has just started. Only these servers consolidate, in small batches."""
    monkeypatch.setattr(Service, "_consolidate_when_idle", lambda *_: None)
    monkeypatch.setattr(summaries, "SMALL_HISTORY_SIZE", 0)
    monkeypatch.setattr(summaries, "GLOBAL_STEP_GROWTH", 1)
    monkeypatch.setattr("graphsvc.recurrence.miner.MAX_SMALL_HISTORY_STEPS", 0)
    for stage in (analysis, summaries):
        monkeypatch.setattr(stage, "MAX_BATCH_SESSIONS", 5)

    def create_server():
        server = Tenant(database, tenant.name, f"server-{uuid.uuid4()}")
        server.refresh()
        return server

    return create_server


def read_results(server, driver):
    """Return the counts, the projects, each session's root, project and episodes, and the pitfalls."""
    server.refresh()
    nodes, edges = read_graph(driver, server.name)
    return {
        "counts": server.get_counts(),
        "nodes": [node for node in nodes if not {"Project", "Session", "Episode", "Entity"}.isdisjoint(node[0])],
        "edges": [edge for edge in edges if edge[1] in ("IN_PROJECT", "BRANCHED_FROM", "PART_OF", "REFERS_TO")],
        "pitfalls": dict(server.snapshot.pitfalls),
    }


def assert_equals_rebuild(server, driver):
    results = read_results(server, driver)
    server.rebuild()
    for name, rebuilt in read_results(server, driver).items():
        assert results[name] == rebuilt, name


def make_decisions(server, generator):
    """Decide on some of what is proposed. Yield, for each decision, a function that tells whether it still holds."""
    for candidate in server.review.list_candidates(None, 1):
        if generator.random() < 0.5:
            skill = server.review.approve(candidate.id, build_version(candidate, None).hash, None, None, "Ada", "")
        else:
            skill = server.review.reject(candidate.id, "Ada", "")
        assert skill.status in (SkillStatus.ACTIVE, SkillStatus.REJECTED)
        yield (
            lambda later, skill=skill, actions=candidate.signature.required: (
                later.review.find_skill(skill.id).status is skill.status
                and all(other.signature.required != actions for other in later.review.list_candidates(None, 100))
            )
        )
    for rule in server.rules.list_rules(None, RuleStatus.QUARANTINED, None, 1):
        server.rules.remove(rule.id, "Ada", "")
        yield lambda later: not later.rules.list_rules(None, RuleStatus.QUARANTINED, None, 1)
    for pitfall_id in list(server.snapshot.pitfalls):
        server.pitfalls.set_muted(pitfall_id, is_muted=True)
        yield lambda later, key=pitfall_id: later.snapshot.pitfalls[key].status is PitfallStatus.MUTED


@pytest.mark.parametrize("seed", [0, pytest.param(1, marks=pytest.mark.slow)])
def test_any_order_and_batching_with_restarts_and_decisions_equals_rebuild(start_server, driver, seed):
    generator = random.Random(seed)
    sessions = [*build_recurring_sessions(4), *build_related_sessions()]
    generator.shuffle(sessions)
    servers, checks = [start_server(), start_server()], []
    while sessions:
        batch_size, server = generator.randint(1, 6), generator.choice(servers)
        server.facts.store_sessions(sessions[:batch_size])
        del sessions[:batch_size]
        if sessions and generator.random() < 0.3:
            server.consolidator.analyze_sessions()
            continue
        with ThreadPoolExecutor() as pool:
            list(pool.map(Tenant.consolidate, generator.choice([[server], servers])))
        checks += make_decisions(server, generator)
        servers[generator.randrange(2)] = start_server()

    server = start_server()
    server.consolidate()
    assert len(checks) >= 3
    assert all(check(server) for check in checks)
    assert_equals_rebuild(server, driver)
    assert all(check(server) for check in checks)
    expected = derive(*server.facts.iter_sessions_changed_after(0))
    assert [(project.name, project.sessions) for project in expected.projects] == sorted(
        (project.name, project.sessions) for project in server.snapshot.project_index.projects
    )
    assert server.get_counts().episodes == len(expected.episodes)


def test_a_failure_before_and_after_each_commit_loses_nothing(start_server, database, driver, monkeypatch):
    run_transaction, run_query = database.run_write_transaction, Transaction.run
    attempts, writes_by_transaction = Counter(), {}

    def record_query(transaction, query, /, **parameters):
        tables = {row["name"] for row in parameters["rows"]} if query == "mining/write_buckets" else ()
        writes_by_transaction.get(transaction, set()).update([query, *tables])
        return run_query(transaction, query, **parameters)

    def run_and_fail(callback):
        """Each kind of transaction is first rolled back, then committed without an acknowledgement."""
        writes = set()

        def run_callback(transaction):
            writes_by_transaction[transaction] = writes
            result = callback(transaction)
            attempts[frozenset(writes)] += "derived/renew_lease" in writes
            if attempts[frozenset(writes)] == 1:
                raise UnavailableError("The connection was lost before the commit.")
            return result

        result = run_transaction(run_callback)
        if attempts[frozenset(writes)] == 2:
            raise UnavailableError("The connection was lost after the commit.")
        return result

    sessions = [*build_recurring_sessions(3), *build_related_sessions()[:2]]
    for batch in (sessions[:4], sessions[4:]):
        start_server().facts.store_sessions(batch)
        with monkeypatch.context() as patch:
            patch.setattr(Transaction, "run", record_query)
            patch.setattr(database, "run_write_transaction", run_and_fail)
            while True:
                try:
                    consolidation.Consolidator(database, start_server().name, "server").consolidate()
                    break
                except UnavailableError as error:
                    assert "connection was lost" in str(error)  # noqa: PT017
    assert len(attempts) > 10
    assert_equals_rebuild(start_server(), driver)


@pytest.fixture
def row_counts(tenant, monkeypatch):
    """The number of rows that each query has returned for the tenant."""
    run_query, counts = Transaction.run, Counter()

    def count_rows(transaction, query, /, **parameters):
        rows = run_query(transaction, query, **parameters)
        counts[query] += len(rows) * (parameters.get("tenant") == tenant.name)
        return rows

    monkeypatch.setattr(Transaction, "run", count_rows)
    return counts


def test_a_new_session_after_a_restart_reads_only_its_own_turns(start_server, row_counts):
    server = start_server()
    unrelated = [make_session(f"other-{number}", make_turn(f"Explain part {number}")) for number in range(30)]
    server.facts.store_sessions([*build_recurring_sessions(4), *unrelated])
    server.consolidate()
    assert row_counts["facts/get_turns"] == server.get_counts().turns

    row_counts.clear()
    session, server = build_release_session(4), start_server()
    server.facts.store_sessions([session])
    server.consolidate()
    assert row_counts["facts/get_turns"] == len(session.turns)
    assert row_counts["analysis/get_lineages"] == 1
    assert row_counts["mining/get_episodes"] < len(unrelated)
    assert 5 in [candidate.sessions for candidate in server.review.list_candidates(None, 100)]


def test_a_new_version_analyses_again_in_batches_while_queries_answer(start_server, tenant, driver, monkeypatch):
    server, sessions = start_server(), build_recurring_sessions(3)
    server.facts.store_sessions(sessions)
    server.consolidate()
    graph, counts = read_graph(driver, server.name), tenant.get_counts()
    store_batch, progress = analysis.SessionAnalyzer._store_batch, []

    def store_batch_and_query(analyzer, *arguments):
        store_batch(analyzer, *arguments)
        if not is_test_thread():
            return
        analyzer._context.wait_for_writes()
        status = tenant.query("{ status { progress { analyzedSessions waitingSessions } } }")["status"]
        progress.append(tuple(status["progress"].values()))
        assert tenant.get_counts() == counts
        assert len(server.episodes.load_session_episodes(session.id for session in sessions)) == len(sessions)

    monkeypatch.setattr(analysis.SessionAnalyzer, "_store_batch", store_batch_and_query)
    driver.execute_query("MATCH (tenant:Tenant {name: $name}) SET tenant.state_version = 'older'", name=tenant.name)
    start_server().consolidate()
    assert progress == [(5, 12), (10, 12), (12, 12)]
    assert server.get_progress().waiting == 0
    assert read_graph(driver, server.name) == graph
