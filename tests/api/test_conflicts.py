"""Of two conflicting decisions, the second fails and names the first. An agent's token cannot replace stored data."""

import re
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Barrier

import pytest

from graphsvc.domain.errors import ConflictError, GraphsvcError, InvalidInputError, NotFoundError
from graphsvc.pipeline.drafts import add_drafts
from graphsvc.pipeline.statement_types import STATEMENT_DECODER
from graphsvc.pipeline.tenant import Tenant
from graphsvc.rules.models import RuleChange
from graphsvc.skills.models import Decision, Draft, Ruling
from graphsvc.skills.notes import DraftProposal, Note
from graphsvc.skills.versions import build_version
from graphsvc.storage.fact_repository import FactRepository
from tests.support.sessions import make_session, make_turn
from tests.support.skills import build_release_session, build_release_sessions

RECORD_NOTE = 'mutation($words: String!) { recordNote(text: $words, key: "nightly") }'


@pytest.fixture
def candidate(tenant, reviewer):
    tenant.ingest_and_consolidate(*build_release_sessions())
    return reviewer.candidate(reviewer.candidates()[0]["id"])


def read_statements(database, tenant, statement_type):
    statements = FactRepository(database, tenant.name).list_statements_changed_after(0, STATEMENT_DECODER)
    return [statement for statement in statements if isinstance(statement, statement_type)]


def assert_one_conflict(*decisions):
    """Runs `decisions` concurrently, with distinct `who`. Returns the `who` of the one that succeeded."""
    names, barrier = ("Ada", "Bo"), Barrier(2)

    def run_decision(decision, actor):
        barrier.wait()
        decision(actor=actor, reason="")

    with ThreadPoolExecutor(2) as pool:
        errors = [
            future.exception()
            for future in list(map(partial(pool.submit, run_decision), decisions, names, strict=False))
        ]
    assert errors.count(None) == 1, errors
    winner, error = names[errors.index(None)], next(filter(None, errors))
    assert isinstance(error, ConflictError)
    assert re.search(rf"already \w+ed by {winner} at \d{{4}}-\d\d-\d\d \d\d:\d\d:\d\d UTC", str(error))
    return winner


@pytest.mark.parametrize("second_action", ["approve", "reject"])
def test_concurrent_decisions_on_a_candidate_store_only_one(database, tenant, reviewer, candidate, second_action):
    review = Tenant(database, tenant.name, "second server").review
    approve = partial(review.approve, candidate["id"], candidate["hash"], None, None, revision=candidate["revision"])
    actions = {"approve": approve, "reject": partial(review.reject, candidate["id"], revision=candidate["revision"])}
    winner = assert_one_conflict(approve, actions[second_action])
    assert [statement.who for statement in read_statements(database, tenant, Decision)] == [winner]


def test_an_unconsolidated_decision_conflicts_with_one_that_has_no_revision(database, tenant, candidate):
    review = Tenant(database, tenant.name, "second server").review
    version = build_version(review.find_candidate(candidate["id"]), None)
    FactRepository(database, tenant.name).save_statements(
        Decision(candidate["id"], Ruling.REJECT, "Ada", 1, version=version)
    )
    with pytest.raises(GraphsvcError, match="rejected by Ada at 1970-01-01 00:00:01 UTC"):
        review.approve(candidate["id"], candidate["hash"], None, None, "Bo", "")
    assert [statement.who for statement in read_statements(database, tenant, Decision)] == ["Ada"]


def test_concurrent_decisions_on_a_skill_store_only_one(database, tenant, reviewer, candidate):
    skill = reviewer.approve(candidate["id"], candidate["hash"])
    review = Tenant(database, tenant.name, "second server").review
    retire = partial(review.decide_on_skill, skill["id"], Ruling.RETIRE, revision=skill["revision"])
    winner = assert_one_conflict(retire, retire)
    assert [statement.who for statement in read_statements(database, tenant, Decision)][1:] == [winner]


@pytest.mark.parametrize("second_action", ["reword", "remove"])
def test_concurrent_decisions_on_a_rule_store_only_one(database, tenant, agent, second_action):
    rule = agent.define_rule("Pin the base image")
    rules = Tenant(database, tenant.name, "second server").rules
    validate = partial(rules.validate, rule["id"], revision=rule["revision"])
    remove = partial(rules.remove, rule["id"], revision=rule["revision"])
    actions = {"reword": partial(validate, text="Pin it"), "remove": remove}
    winner = assert_one_conflict(partial(validate, text="Pin images"), actions[second_action])
    assert [statement.who for statement in read_statements(database, tenant, RuleChange)][1:] == [winner]


def test_a_decision_on_a_decided_candidate_names_the_first(reviewer, candidate):
    reviewer.rule("reject", candidate["id"], by="Ada", revision=candidate["revision"])
    with pytest.raises(ConflictError, match="rejected by Ada"):
        reviewer.approve(candidate["id"], candidate["hash"], revision=candidate["revision"])
    with pytest.raises(NotFoundError, match="rejected by Ada"):
        reviewer.approve(candidate["id"], candidate["hash"])
    with pytest.raises(NotFoundError, match="REJECT by Ada"):
        reviewer.candidate(candidate["id"])


def test_a_stale_revision_fails_although_the_skill_has_its_old_status_again(reviewer, candidate):
    skill = reviewer.approve(candidate["id"], candidate["hash"])
    reviewer.rule("retire", skill["id"], by="Ada", revision=skill["revision"])
    with pytest.raises(InvalidInputError, match="retired by Ada"):
        reviewer.rule("keep", skill["id"])
    reviewer.rule("restore", skill["id"], by="Bo")
    with pytest.raises(ConflictError, match=r"retired by Ada .* then restored by Bo"):
        reviewer.rule("retire", skill["name"], revision=skill["revision"])
    assert reviewer.skill(skill["id"])["status"] == "ACTIVE"


def test_a_recompile_is_decided_once(tenant, reviewer, candidate):
    reviewer.approve(candidate["id"], candidate["hash"])
    tenant.ingest_and_consolidate(
        *(build_release_session(number, "relctl sign", day=40_000 + number) for number in range(10, 15))
    )
    recompile = reviewer.candidate(reviewer.candidates()[0]["id"])
    reviewer.rule("reject", recompile["id"], by="Ada", revision=recompile["revision"])
    with pytest.raises(ConflictError, match="kept by Ada"):
        reviewer.approve(recompile["id"], recompile["hash"], form=recompile["form"], revision=recompile["revision"])
    assert len(reviewer.skill(candidate["id"])["versions"]) == 1


def test_a_stale_revision_neither_rewords_nor_removes_a_rule(reviewer, agent):
    rule = agent.define_rule("Pin the base image")
    approved = reviewer.validate_rule(rule["id"], text="Pin images by digest", by="Ada", revision=rule["revision"])
    for decide in (reviewer.validate_rule, reviewer.remove_rule):
        with pytest.raises(ConflictError, match="approved by Ada"):
            decide(rule["id"], revision=rule["revision"])
    with pytest.raises(InvalidInputError, match="`revision`"):
        reviewer.remove_rule(rule["id"], revision="latest")
    assert reviewer.rules() == [approved]
    reviewer.remove_rule(rule["id"], by="Bo", revision=approved["revision"])
    with pytest.raises(GraphsvcError, match="removed by Bo"):
        reviewer.validate_rule(rule["id"])


def test_a_correction_whose_project_changed_is_not_approved_unseen(tenant, reviewer):
    tenant.ingest_and_consolidate(make_session("a", make_turn("never deploy on fridays")))
    [correction] = tenant.query("{ corrections { id revision } }")["corrections"]
    tenant.ingest_and_consolidate(make_session("b", make_turn("Never deploy on fridays!"), project="depot", day=3))
    with pytest.raises(ConflictError, match="has changed"):
        reviewer.validate_rule(correction["id"], revision=correction["revision"])
    assert [(rule["status"], rule["project"]) for rule in reviewer.rules()] == [("QUARANTINED", None)]


def test_defining_the_original_text_of_a_reworded_rule_adds_one_rule(reviewer, agent):
    reviewer.validate_rule(agent.define_rule("Pin the base image")["id"], text="Pin images by digest")
    assert agent.define_rule("Pin the base image")["text"] == "Pin images by digest"
    for _ in range(2):
        reviewer.define_rule("Pin the base image")
    assert sorted(rule["text"] for rule in reviewer.rules()) == ["Pin images by digest", "Pin the base image"]


def test_only_a_reviewer_replaces_a_rule_outcome(reviewer, agent):
    rule_id = reviewer.define_rule("Pin the base image")["id"]
    for _ in range(2):
        agent.record_rule_outcome(rule_id, succeeded=False, session_id="run-1")
    with pytest.raises(ConflictError, match="failed"):
        agent.record_rule_outcome(rule_id, succeeded=True, session_id="run-1")
    assert [(rule["successCount"], rule["failureCount"]) for rule in reviewer.rules()] == [(0, 1)]
    assert reviewer.record_rule_outcome(rule_id, succeeded=True, session_id="run-1")["successCount"] == 1


def test_only_a_reviewer_replaces_a_note(database, tenant, reviewer, agent):
    for caller, text in [
        (reviewer, "first"),
        (reviewer, "second"),
        (agent, "second"),
        (agent, "third"),
        (agent, "third"),
    ]:
        caller.query(RECORD_NOTE, words=text)
    assert [statement.text for statement in read_statements(database, tenant, Note)] == ["second", "third"]


def test_concurrent_evidence_for_one_draft_is_all_counted(database, tenant):
    barrier = Barrier(3)

    def add_evidence(holder):
        server_tenant = Tenant(database, tenant.name, holder)
        barrier.wait()
        add_drafts(
            server_tenant, [DraftProposal("Rotate logs", ("logctl rotate",), None, {holder: f"Seen by {holder}"})]
        )

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(add_evidence, "abc"))
    assert [
        (statement.occurrences, len(statement.quotes)) for statement in read_statements(database, tenant, Draft)
    ] == [(3, 3)]
