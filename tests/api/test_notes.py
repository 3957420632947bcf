"""Recording notes and promoting their patterns to drafts."""

import pytest

from graphsvc.domain.errors import UnavailableError
from graphsvc.pipeline.drafts import DraftCounts, add_drafts
from graphsvc.pipeline.notes import promote_notes, record_note
from graphsvc.pipeline.statement_types import STATEMENT_DECODER
from graphsvc.pipeline.tenant import Tenant
from graphsvc.skills.models import Decision, Draft, Form, Ruling, Signature, SkillFile, Version
from graphsvc.skills.note_patterns import NotePattern
from graphsvc.skills.notes import DraftProposal, Note, PromotionSettings
from tests.support.graph import read_graph
from tests.support.sessions import make_shipping_session

RECORD = """
mutation($words: String!, $project: String = "shop", $at: DateTime, $durability: String, $key: String) {
  recordNote(text: $words, project: $project, at: $at, durability: $durability, key: $key)
}"""
PROMOTE = """
mutation($most: Int! = 5, $days: Int! = 30) {
  promoteNotes(maxDraftsPerRun: $most, recencyDays: $days) { scanned eligible created duplicates refusedForDurability }
}"""


@pytest.fixture
def server_tenant(database, tenant):
    return Tenant(database, tenant.name, "test")


def record_notes(tenant, text, times=3, **variables):
    for _ in range(times):
        tenant.query(RECORD, words=text, **variables)


def promote(tenant, **settings):
    return tuple(tenant.query(PROMOTE, **settings)["promoteNotes"].values())


def read_statements(server_tenant, statement_type):
    return [
        statement
        for statement in server_tenant.facts.list_statements_changed_after(0, STATEMENT_DECODER)
        if isinstance(statement, statement_type)
    ]


def count_draft_occurrences(server_tenant):
    return {draft.steps: draft.occurrences for draft in read_statements(server_tenant, Draft)}


def save_decision(server_tenant, decision_kind, step):
    files = (SkillFile("SKILL.md", step),)
    version = Version("check", f"Repeated step: {step}", Form.INSTRUCTIONS, files, Signature((step,)), ("shop",), ())
    server_tenant.save_statement(decision := Decision("check", decision_kind, "ada", 1, version=version))
    return decision


def test_agent_can_record_and_promote_without_double_counting(service, tenant, server_tenant):
    agent = service.create_tenant("AGENT", tenant.name)
    record_notes(agent, "I ran make test")
    record_notes(agent, "I ran make lint", durability="transient")
    record_notes(agent, "I ran make docs", key="the same note")
    assert promote(agent) == (7, 1, 1, 0, 3)
    assert promote(agent) == (7, 1, 0, 1, 3)
    record_notes(agent, "Then I ran make test again", 1)
    assert promote(agent) == (8, 1, 0, 1, 3)
    assert count_draft_occurrences(server_tenant) == {("make test",): 4}
    assert tenant.query("{ skills { id } candidates { isDraft forms recurrence } }") == {
        "skills": [],
        "candidates": [{"isDraft": True, "forms": ["INSTRUCTIONS"], "recurrence": 4}],
    }


def test_draft_limit_selects_the_most_frequent_after_deduplication(tenant, server_tenant):
    record_notes(tenant, "I ran make lint")
    record_notes(tenant, "I ran make test", 4)
    assert promote(tenant, most=0) == promote(tenant, most=-1) == (0, 0, 0, 0, 0)
    assert promote(tenant, most=1) == (7, 2, 1, 0, 0)
    assert count_draft_occurrences(server_tenant) == {("make test",): 4}
    assert promote(tenant, most=1) == (7, 2, 1, 1, 0)


def test_naive_timestamp_is_utc_and_secrets_are_not_stored(tenant, server_tenant, driver):
    secret = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
    record_notes(tenant, f"I ran deploy --token {secret}", 1, at="1970-01-02T00:00:00")
    add_drafts(server_tenant, [DraftProposal(secret, (secret,), "shop", {"turn": secret}, secret)])
    assert [note.at for note in read_statements(server_tenant, Note)] == [86_400]
    assert secret not in repr(read_graph(driver, tenant.name))


def test_invalid_input_is_rejected(tenant):
    assert tenant.get_error(RECORD, words=" ")[0] == tenant.get_error(PROMOTE, days=-1)[0] == "INVALID_INPUT"


def test_near_duplicate_is_detected_by_steps_and_only_adds_evidence(server_tenant):
    def add_pattern(title, steps, source, project="shop"):
        return add_drafts(server_tenant, [DraftProposal(title, tuple(steps), project, {source: f"seen in {source}"})])

    assert add_pattern("Ship it", "abc", "first") == DraftCounts(1, 0)
    assert add_pattern("Quite other words", "ABCd", "second") == DraftCounts(0, 1)
    (draft,) = read_statements(server_tenant, Draft)
    assert draft == Draft("Ship it", tuple("abc"), "shop", ("seen in first", "seen in second"), 2)
    assert (
        add_pattern("Ship it", "xyz", "third") == add_pattern("Ship it", "abc", "fourth", "blog") == DraftCounts(1, 0)
    )


def test_different_command_is_not_merged_into_an_approved_skill(tenant, server_tenant):
    approval = save_decision(server_tenant, Ruling.APPROVE, "make test")
    record_notes(tenant, "I ran make test")
    record_notes(tenant, "I ran terraform destroy")
    assert promote(tenant) == (6, 2, 1, 1, 0)
    assert count_draft_occurrences(server_tenant) == {("make test",): 3, ("terraform destroy",): 3}
    assert read_statements(server_tenant, Decision) == [approval]
    assert [candidate["title"] for candidate in tenant.query("{ candidates { title } }")["candidates"]] == [
        "Repeated step: terraform destroy"
    ]


def test_pattern_that_matches_a_cluster_is_a_duplicate(tenant, server_tenant):
    tenant.ingest_and_consolidate(*(make_shipping_session(f"change-{day}", day) for day in range(4)))
    steps = tuple(
        step["action"]
        for step in tenant.query("{ candidates { cluster { steps { action } } } }")["candidates"][0]["cluster"]["steps"]
    )
    assert add_drafts(server_tenant, [DraftProposal("Ship it", steps, "shop", {"turn": ""})]) == DraftCounts(0, 1)


def test_rejected_pattern_is_not_promoted_again(tenant, server_tenant):
    save_decision(server_tenant, Ruling.REJECT, "make test")
    record_notes(tenant, "I ran make test")
    assert promote(tenant) == (3, 1, 0, 1, 0)
    assert count_draft_occurrences(server_tenant) == {}


def test_custom_extractor_drafts_are_deduplicated(server_tenant):
    class FakeExtractor:
        def extract_patterns(self, notes):
            return [NotePattern(title, ("stop", "start"), tuple(notes)) for title in ("Bounce it", "Restart it")]

    record_note(server_tenant, Note("", "I ran make test"))
    run = promote_notes(server_tenant, PromotionSettings(min_pattern_count=1), extractor=FakeExtractor())
    assert (run.created, run.duplicates, count_draft_occurrences(server_tenant)) == (1, 1, {("stop", "start"): 1})


def test_storage_failure_propagates(server_tenant, monkeypatch):
    def raise_unavailable(*_):
        raise UnavailableError("Neo4j went away.")

    record_note(server_tenant, Note("", "I ran make test"))
    monkeypatch.setattr(server_tenant.writer, "write_statements", raise_unavailable)
    with pytest.raises(UnavailableError):
        promote_notes(server_tenant, PromotionSettings(min_pattern_count=1))
