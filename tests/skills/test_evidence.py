"""A decision follows the runs that it was made on, and applies to no other procedure."""

import pytest
from msgspec.structs import replace

from graphsvc.pipeline.erasure_scope import erase_decision_text
from graphsvc.skills.models import DecisionEvidence, Form, Ruling, Signature
from tests.support.sessions import make_edit
from tests.support.skills import build_approval, build_routine_session, derive_candidates, derive_catalog

FETCH, RESOLVE, COMPILE = "depctl fetch --all", "depctl resolve --strict", "depctl compile --fast"
AUDIT, SIGN, NOTIFY = "depctl audit --deep", "depctl sign --key main", "depctl notify --room ops"


def build_runs(first_number, *runs):
    return [build_routine_session(number, *run) for number, run in enumerate(runs, first_number)]


FIRST_RUNS = build_runs(0, *[(FETCH, RESOLVE, COMPILE)] * 4)
LATER_RUNS = build_runs(20, *[(RESOLVE, COMPILE, AUDIT)] * 30)


def build_decision_statements(candidate, ruling, *, has_evidence=True):
    """The decision is later than every run, as it is when old logs are imported."""
    decision = replace(build_approval(candidate, Form.INSTRUCTIONS, day=900), ruling=ruling)
    return [decision, *[DecisionEvidence(candidate.id, decision.at, candidate.evidence)] * has_evidence]


@pytest.fixture(scope="module")
def first_candidate():
    [candidate] = derive_candidates(*FIRST_RUNS)
    return candidate


@pytest.mark.parametrize("has_evidence", [True, False])
@pytest.mark.parametrize("ruling", [Ruling.REJECT, Ruling.APPROVE])
def test_a_decision_follows_a_cluster_whose_required_steps_are_replaced(first_candidate, ruling, has_evidence):
    [later] = derive_candidates(*FIRST_RUNS, *LATER_RUNS)
    assert later.signature.required == ("depctl audit", "depctl compile", "depctl resolve")
    statements = build_decision_statements(first_candidate, ruling, has_evidence=has_evidence)
    catalog = derive_catalog(*FIRST_RUNS, *LATER_RUNS, statements=statements)
    is_approved = ruling is Ruling.APPROVE
    # Without stored evidence, every run before the decision is taken to have been reviewed.
    expected = [first_candidate.id] * (is_approved and has_evidence)
    assert [candidate.recompiles for candidate in catalog.candidates] == expected
    assert [skill.cluster_id for skill in catalog.skills] == [later.id if is_approved else None]


def test_a_rejection_holds_after_its_runs_and_its_text_are_forgotten(first_candidate):
    rejection, evidence = build_decision_statements(first_candidate, Ruling.REJECT)
    added = derive_catalog(*FIRST_RUNS, *LATER_RUNS, statements=[rejection, evidence]).new_evidence
    statements = [erase_decision_text(rejection), evidence, *added]
    assert "depctl" not in repr(statements)
    assert derive_candidates(*LATER_RUNS)
    catalog = derive_catalog(*LATER_RUNS, statements=statements)
    assert (catalog.candidates, catalog.new_evidence) == ([], [])


def test_a_rejection_applies_to_both_parts_of_a_split_procedure():
    whole = build_runs(0, *[(FETCH, RESOLVE, SIGN, NOTIFY)] * 4)
    parts = build_runs(20, *[(FETCH, RESOLVE), (SIGN, NOTIFY)] * 6)
    [candidate] = derive_candidates(*whole)
    assert len(derive_candidates(*whole, *parts)) == 2
    assert derive_candidates(*whole, *parts, statements=build_decision_statements(candidate, Ruling.REJECT)) == []


@pytest.mark.parametrize("has_evidence", [True, False])
def test_a_rejection_leaves_another_procedure_with_common_steps(has_evidence):
    commit = "git add -A", "git commit -m x", "git tag -f last", "git push --tags"
    sessions = build_runs(0, *[("wiki sync -q", "wiki ping", *commit), ("cdn purge", "cdn warm", *commit)] * 4)
    rejected, *others = derive_candidates(*sessions)
    remaining = derive_candidates(
        *sessions, statements=build_decision_statements(rejected, Ruling.REJECT, has_evidence=has_evidence)
    )
    assert others
    assert [candidate.id for candidate in remaining] == [candidate.id for candidate in others]


def test_a_rejection_leaves_a_similar_procedure_that_uses_another_tool():
    [rejected] = derive_candidates(*build_runs(0, *[(FETCH, RESOLVE, COMPILE, "kubctl roll -q")] * 3))
    others = build_runs(10, *[(FETCH, RESOLVE, COMPILE, "helmet up -q")] * 3)
    [remaining] = derive_candidates(*others, statements=build_decision_statements(rejected, Ruling.REJECT))
    assert remaining.signature.compute_similarity(rejected.signature)


def test_a_rejection_leaves_another_procedure_of_the_same_episodes():
    sessions = build_runs(0, *[(FETCH, RESOLVE, make_edit("notes.md"), SIGN, NOTIFY)] * 4)
    rejected, other = derive_candidates(*sessions)
    [remaining] = derive_candidates(*sessions, statements=build_decision_statements(rejected, Ruling.REJECT))
    assert remaining.id == other.id


def test_a_changed_analysis_of_the_same_runs_proposes_no_recompile(first_candidate):
    [approval] = build_decision_statements(first_candidate, Ruling.APPROVE, has_evidence=False)
    signature = Signature(("depctl fetch", "depctl resolve"))
    approval = replace(approval, skill_id="old", version=replace(approval.version, signature=signature))
    catalog = derive_catalog(*FIRST_RUNS, statements=[approval])
    assert (catalog.candidates, catalog.skills[0].has_drifted) == ([], False)
    assert catalog.skills[0].cluster_id == first_candidate.id


@pytest.mark.parametrize(("first_number", "expected"), [(0, False), (60, True)])
def test_only_runs_after_the_reviewed_ones_propose_a_recompile(first_number, expected):
    reviewed = build_runs(50, *[(FETCH, RESOLVE, COMPILE)] * 3)
    [candidate] = derive_candidates(*reviewed)
    other_runs = build_runs(first_number, *[(FETCH, RESOLVE, COMPILE, SIGN)] * 12)
    catalog = derive_catalog(*reviewed, *other_runs, statements=build_decision_statements(candidate, Ruling.APPROVE))
    assert [item.recompiles for item in catalog.candidates] == [candidate.id] * expected
