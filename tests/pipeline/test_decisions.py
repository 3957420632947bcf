"""A decision is one transaction that needs neither the history nor a consolidation, and no consolidation undoes it."""

import random
import uuid

import pytest
from msgspec.structs import replace

from graphsvc.domain.errors import UnavailableError
from graphsvc.llm.models import ModelReply
from graphsvc.pipeline.notes import record_note
from graphsvc.pipeline.rule_induction import induce_from_stored
from graphsvc.pipeline.rule_outcomes import build_rule_outcome
from graphsvc.pipeline.tenant import Tenant
from graphsvc.pitfalls.models import PitfallStatus
from graphsvc.preflight.learned_index import LearnedIndex
from graphsvc.preflight.repository import PreflightRepository
from graphsvc.rules.models import RuleContent, RuleOutcome, RuleSettings, RuleStatus
from graphsvc.skills.lifecycle import SkillStatus
from graphsvc.skills.models import Ruling
from graphsvc.skills.notes import Note
from graphsvc.skills.versions import build_version
from graphsvc.storage.database import Transaction
from graphsvc.storage.derived_repository import DerivedRepository
from graphsvc.storage.derived_writer import DerivedWriter
from tests.support.graph import read_graph
from tests.support.mistakes import MISTAKE, build_repeated_mistake
from tests.support.polling import wait_until
from tests.support.sessions import make_session, make_turn
from tests.support.skills import build_release_session, build_routine_session
from tests.support.threads import is_test_thread


def build_sessions(number):
    """Return one more piece of evidence for each of two candidates, a pitfall and a mined rule."""
    backup_commands = (f"vaultctl snapshot --label n{number}", "vaultctl verify --all", "vaultctl rotate --keep 3")
    return [
        build_release_session(number),
        build_routine_session(100 + number, *backup_commands),
        build_repeated_mistake()[number],
        make_session(f"order-{number}", make_turn("never deploy on fridays"), day=number),
    ]


@pytest.fixture
def start_server(database, tenant):
    """Creates the state that a server which has just started holds for the tenant."""

    def create_server():
        server = Tenant(database, tenant.name, f"server-{uuid.uuid4()}")
        server.refresh()
        return server

    return create_server


@pytest.fixture
def imported(tenant):
    tenant.ingest_and_consolidate(*(session for number in range(4) for session in build_sessions(number)))


@pytest.fixture
def queries(monkeypatch):
    """The names of the queries that the test's own thread has run."""
    run, names = Transaction.run, []

    def record_query(self, query, /, **parameters):
        if is_test_thread():
            names.append(query)
        return run(self, query, **parameters)

    monkeypatch.setattr(Transaction, "run", record_query)
    return names


def approve_candidate(server, candidate):
    return server.review.approve(candidate.id, build_version(candidate, None).hash, None, None, "Ada", "")


def list_queue(server):
    return server.review.list_candidates(None, 100)


def list_rules(server, status=None):
    return server.rules.list_rules(None, status, None, 100)


def read_served(snapshot):
    return {
        "rules": sorted(rule.content.text for rule in snapshot.rules.list_for_project("shop")),
        "skills": sorted(warning.id for warning in snapshot.skill_suggestions.suggest_for_project("shop")),
        "pitfalls": [pitfall.status for pitfall in snapshot.pitfalls.values()],
    }


def decide_everything(server):
    """Make a decision of each kind. Returns what pre-flight must serve afterwards."""
    approved, rejected = list_queue(server)
    skill = approve_candidate(server, approved)
    server.review.reject(rejected.id, "Ada", "")
    server.review.record_outcome(skill.id, succeeded=True, seconds=4)
    [correction] = list_rules(server)
    server.rules.validate(correction.id, "Ada", "", text="Deploy on weekdays")
    rule = server.rules.define(RuleContent("never run `relctl purge`", project="shop"), "Ada", is_reviewer=True)
    server.rules.record_outcome(build_rule_outcome(server, rule, "s1", True, False), may_replace=False)
    [pitfall_id] = server.snapshot.pitfalls
    server.pitfalls.set_muted(pitfall_id, is_muted=True)
    return {
        "rules": ["Deploy on weekdays", "never run `relctl purge`"],
        "skills": [skill.id],
        "pitfalls": [PitfallStatus.MUTED],
    }


def assert_graph_equals_rebuild(server, driver):
    server.consolidate()
    graph = read_graph(driver, server.name)
    server.rebuild()
    assert graph == read_graph(driver, server.name)


def test_decisions_after_a_restart_read_no_turn_and_wait_for_no_consolidation(
    imported, start_server, database, queries
):
    server, other_server = start_server(), start_server()
    lease = DerivedRepository(database, server.name, "a consolidating server")
    with lease.acquire_lease():
        queries.clear()
        expected = decide_everything(server)
        assert not {"facts/get_turns", "facts/find_statements", "derived/acquire_lease"} & set(queries)
        assert (read_served(server.snapshot), list_queue(server)) == (expected, [])
        other_server.refresh()
        assert read_served(other_server.snapshot) == expected
        lease.release_lease()


def test_figures_follow_in_the_background_and_other_servers_poll(imported, start_server, reviewer):
    server = start_server()
    skill = approve_candidate(server, list_queue(server)[0])
    rule = server.rules.define(RuleContent("never run `relctl promote`"), "Ada", is_reviewer=True)
    assert (skill.before.runs, skill.before.seconds, rule.before.occasions) == (4, None, 0)
    assert wait_until(lambda: [served["id"] for served in reviewer.activate_rules()] == [rule.id])
    assert wait_until(lambda: server.rules.get_rule(rule.id).before.occasions == 16)
    assert wait_until(lambda: server.review.find_skill(skill.id).before.seconds)


@pytest.mark.parametrize(("cause", "row_kind"), [("import", "pitfalls"), ("rebuild", "candidates")])
def test_an_earlier_consolidation_does_not_undo_decisions(
    imported, start_server, database, driver, monkeypatch, cause, row_kind
):
    consolidating, deciding = start_server(), start_server()
    replace_rows, run_transaction = DerivedWriter.replace_rows, database.run_write_transaction
    expected, observed = [], []

    def observe_after_commit(callback):
        result = run_transaction(callback)
        observed.append(
            (
                read_served(PreflightRepository(database, deciding.name).load_snapshot(LearnedIndex())),
                list_queue(deciding),
            )
        )
        return result

    def replace_rows_and_decide(writer, kind, owners, rows):
        changed_ids = replace_rows(writer, kind, owners, rows)
        if kind.name == row_kind and is_test_thread() and not expected:
            expected.append((decide_everything(deciding), []))
            monkeypatch.setattr(database, "run_write_transaction", observe_after_commit)
        return changed_ids

    monkeypatch.setattr(DerivedWriter, "replace_rows", replace_rows_and_decide)
    if cause == "import":
        consolidating.facts.store_sessions(build_sessions(4))
        consolidating.consolidate()
    else:
        consolidating.rebuild()
    monkeypatch.undo()

    assert len(observed) > 1
    assert observed == expected * len(observed)
    assert read_served(consolidating.snapshot) == expected[0][0]
    [correction] = [rule for rule in list_rules(deciding) if rule.session_ids]
    assert len(correction.session_ids) == (5 if cause == "import" else 4)
    assert_graph_equals_rebuild(deciding, driver)


def test_a_snapshot_that_was_loaded_before_a_decision_does_not_undo_it(imported, tenant, start_server, monkeypatch):
    server, load_snapshot, expected = start_server(), PreflightRepository.load_snapshot, []
    tenant.ingest_and_consolidate(*build_sessions(4))

    def load_and_decide(repository, *arguments):
        snapshot = load_snapshot(repository, *arguments)
        if is_test_thread():
            expected.append(decide_everything(server))
        return snapshot

    monkeypatch.setattr(PreflightRepository, "load_snapshot", load_and_decide)
    server.refresh()
    assert [read_served(server.snapshot)] == expected


def test_a_decision_that_fails_in_its_last_write_stores_nothing(imported, start_server, driver, monkeypatch):
    server, run = start_server(), Transaction.run
    graph = read_graph(driver, server.name)

    def fail_last_write(self, query, /, **parameters):
        if query == "derived/finish_decision":
            raise UnavailableError("The connection was lost.")
        return run(self, query, **parameters)

    monkeypatch.setattr(Transaction, "run", fail_last_write)
    with pytest.raises(UnavailableError):
        approve_candidate(server, list_queue(server)[0])
    assert read_graph(driver, server.name) == graph


def test_bookkeeping_and_self_contained_decisions_start_no_derivation(imported, start_server, driver, queries):
    server = start_server()
    rule = server.rules.define(RuleContent("Keep commits small", project="shop"), "Ada", is_reviewer=True)
    server.rules.record_outcome(RuleOutcome(rule.id, True, "nightly", True), may_replace=True)
    server.save_statement(RuleSettings(3))
    server.facts.save_statements(ModelReply("reply", "A cached reply"))
    record_note(server, Note("key", "Rotated the logs", "shop"))
    server.consolidate()
    assert not {"facts/get_turns", "analysis/list_unanalyzed"} & set(queries)
    assert_graph_equals_rebuild(server, driver)


def test_a_recompile_leaves_the_queue_with_the_outcome_that_ends_a_regression(imported, start_server):
    server = start_server()
    skill = approve_candidate(server, list_queue(server)[0])
    for succeeded in (True, False, False):
        server.review.record_outcome(skill.id, succeeded=succeeded, seconds=None)
    server.consolidate()
    assert skill.id in [candidate.recompiles for candidate in list_queue(server)]
    server.review.record_outcome(skill.id, succeeded=True, seconds=None)
    assert [candidate.recompiles for candidate in list_queue(server)] == [None]


def test_unmuting_a_faded_pitfall_does_not_activate_it(tenant, start_server):
    successes = [make_session(f"later-{day}", make_turn("List the items", MISTAKE), day=day) for day in range(20, 30)]
    tenant.ingest_and_consolidate(*build_repeated_mistake(), *successes)
    server = start_server()
    [pitfall_id] = server.snapshot.pitfalls
    statuses = [server.pitfalls.set_muted(pitfall_id, is_muted=is_muted).status for is_muted in (True, False)]
    assert statuses == [PitfallStatus.MUTED, PitfallStatus.FADED]


def test_an_unconsolidated_copy_is_not_new_evidence_for_a_rule(tenant, start_server):
    def build_session(name, day):
        return make_session(name, make_turn("Ship it", "relctl build", "relctl upload"), day=day, success=True)

    source, repeat = build_session("source", 0), build_session("repeat", 1)
    tenant.ingest_and_consolidate(source)
    server = start_server()
    rule = induce_from_stored(server, "source", "agent", by_a_model=False).rule
    server.facts.store_sessions([repeat, replace(source, id="source-copy"), replace(repeat, id="repeat-copy")])
    for name in ("repeat", "source-copy", "repeat-copy"):
        server.rules.record_outcome(build_rule_outcome(server, rule, name, True, False), may_replace=False)
    rule = server.rules.get_rule(rule.id)
    assert (rule.successes, rule.trusted_successes) == (2, 1)


def make_random_decision(server, generator):
    kind = generator.choice(["candidate", "skill", "skill", "definition", "rule", "rule", "mute"])
    queue, skills, rules = list_queue(server), server.review.list_skills(), list_rules(server)
    skills = [skill for skill in skills if skill.status is not SkillStatus.REJECTED]
    if kind == "candidate" and queue:
        candidate = generator.choice(queue)
        approve_candidate(server, candidate) if generator.random() < 0.7 else server.review.reject(
            candidate.id, "Bo", ""
        )
    elif kind == "skill" and skills:
        skill = generator.choice(skills)
        if generator.random() < 0.6:
            server.review.record_outcome(skill.id, succeeded=generator.random() < 0.4, seconds=generator.randrange(9))
        else:
            rulings = [Ruling.RETIRE, Ruling.KEEP] if skill.active_version else [Ruling.RESTORE]
            server.review.decide_on_skill(skill.id, generator.choice(rulings), "Bo", "")
    elif kind == "rule" and rules:
        rule, action = generator.choice(rules), generator.choice(["validate", "reword", "remove", "outcome"])
        if action == "remove":
            server.rules.remove(rule.id, "Bo", "")
        elif action == "outcome":
            outcome = RuleOutcome(rule.id, generator.random() < 0.5, generator.choice("ab"), True)
            server.rules.record_outcome(outcome, may_replace=True)
        else:
            server.rules.validate(rule.id, "Bo", "", text="never run `relctl upload`" if action == "reword" else None)
    elif kind == "mute" and server.snapshot.pitfalls:
        server.pitfalls.set_muted(next(iter(server.snapshot.pitfalls)), is_muted=generator.random() < 0.5)
    else:
        text = generator.choice(["Keep commits small", "never run `relctl promote`", "Pin every image"])
        content = RuleContent(text, generator.randrange(1000), project=generator.choice([None, "shop", "SHOP"]))
        server.rules.define(content, "Bo", is_reviewer=generator.random() < 0.5)


def read_review_state(server):
    return (
        sorted(
            (skill.id, skill.status, len(skill.decisions), len(skill.loads)) for skill in server.review.list_skills()
        ),
        {rule.id: (rule.content.text, rule.status, rule.successes) for rule in list_rules(server) if rule.changes},
        {rule.id for rule in list_rules(server, RuleStatus.REMOVED)},
    )


@pytest.mark.parametrize("seed", [0, pytest.param(1, marks=pytest.mark.slow)])
def test_any_interleaving_of_imports_decisions_and_restarts_equals_rebuild(tenant, start_server, driver, seed):
    generator = random.Random(seed)
    sessions = [session for number in range(7) for session in build_sessions(number)]
    generator.shuffle(sessions)
    servers = [start_server(), start_server()]
    for start in range(0, len(sessions), 7):
        generator.choice(servers).facts.store_sessions(sessions[start : start + 7])
        for _ in range(12):
            index, action = (
                generator.randrange(2),
                generator.choices(["decide", "consolidate", "restart"], [6, 2, 1])[0],
            )
            if action == "decide":
                make_random_decision(servers[index], generator)
            elif action == "restart":
                servers[index] = start_server()
            else:
                servers[index].consolidate()
        decided = read_review_state(servers[0])
        assert_graph_equals_rebuild(generator.choice(servers), driver)
        assert read_review_state(servers[0]) == decided
        for server in servers:
            server.refresh()
            assert read_served(server.snapshot) == read_served(start_server().snapshot)
