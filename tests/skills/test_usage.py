"""Outcomes inferred from logs, proposals to retire or recompile, and suggestions to agents."""

import pytest
from msgspec.structs import replace

from graphsvc.domain.warnings import AgentContext, WarningKind
from graphsvc.preflight.index import Snapshot
from graphsvc.preflight.learned_index import LearnedIndex
from graphsvc.preflight.service import PreflightService
from graphsvc.skills.lifecycle import RunMedians, Skill, SkillStatus
from graphsvc.skills.models import Decision, Form, Ruling, SkillOutcome, UsageResult
from graphsvc.skills.suggestions import SkillSuggestions
from tests.support.sessions import DAY, derive, make_failed_call, make_read, make_session, make_shell_call, make_turn
from tests.support.skills import (
    build_approval,
    build_release_session,
    build_release_sessions,
    build_routine_session,
    derive_candidates,
    derive_catalog,
)

RESULT_BY_LETTER = {
    "s": UsageResult.SUCCEEDED,
    "f": UsageResult.FAILED,
    "a": UsageResult.ABANDONED,
    "l": UsageResult.LOADED,
    "h": UsageResult.BY_HAND,
}


@pytest.fixture(scope="module")
def release():
    return derive_candidates(*build_release_sessions())[0]


def derive_skill(release, *later_sessions, form=Form.SCRIPT):
    [skill] = derive_catalog(
        *build_release_sessions(), *later_sessions, statements=[build_approval(release, form)]
    ).skills
    return skill


def build_skill_with_outcomes(letters):
    outcomes = tuple(SkillOutcome("k", RESULT_BY_LETTER[letter], 1 + index) for index, letter in enumerate(letters))
    return Skill("k", "k", SkillStatus.ACTIVE, (Decision("k", Ruling.APPROVE, "reviewer", 0),), outcomes=outcomes)


def test_each_kind_of_outcome_is_read_from_the_logs(release):
    script = f"bash .claude/skills/{release.name}/scripts/run.sh --version v2"
    skill = derive_skill(
        release,
        make_session("good", make_turn("Ship", make_shell_call(script)), day=11),
        make_session("bad", make_turn("Ship", make_failed_call(script, "error: no quota")), day=12),
        make_session("dry", make_turn("Ship", make_shell_call(f"{script} --dry-run")), day=13),
        make_session("dropped", make_turn("Ship", make_read(), skills=(release.name,)), day=14),
        build_release_session(15),
    )
    assert [outcome.use for outcome in skill.outcomes] == [
        UsageResult.SUCCEEDED,
        UsageResult.FAILED,
        UsageResult.ABANDONED,
        UsageResult.BY_HAND,
    ]
    assert skill.effectiveness == pytest.approx(1 / 3)
    assert (skill.before, skill.after) == (RunMedians(4, 45.0, 300.0), RunMedians(1, 15.0, 100.0))


def test_a_hand_written_skill_has_outcomes_too():
    [skill] = derive_catalog(make_session("s", make_turn("Check it", "make test", skills=("check",)))).skills
    assert (skill.name, skill.status, skill.effectiveness) == ("check", SkillStatus.HAND_WRITTEN, 1)
    assert skill.active_version is None


@pytest.mark.parametrize(
    ("uses", "day", "expected"),
    [
        ("", 13, None),
        ("", 14, (True, "never used")),
        ("hh", 14, (True, "never used")),
        ("s", 44, None),
        ("s", 46, (True, "not been used")),
        ("ff", 1, None),
        ("fsf", 1, (True, "1 of 3")),
        ("fsfsf", 1, None),
        ("sssaa", 1, (True, "abandoned twice")),
        ("sssasa", 1, None),
        ("sff", 1, (False, "failed twice")),
        ("lll", 1, None),
    ],
)
def test_a_proposal_follows_from_outcomes_and_idle_time(uses, day, expected):
    proposal = build_skill_with_outcomes(uses).get_proposal(day * DAY)
    assert (proposal and (proposal.retire, expected[1] in proposal.reason)) == (expected and (expected[0], True))


def test_keeping_a_skill_restarts_its_counts():
    skill = build_skill_with_outcomes("fff")
    assert skill.get_proposal(DAY)
    assert not replace(skill, decisions=(*skill.decisions, Decision("k", Ruling.KEEP, "reviewer", 9))).get_proposal(DAY)


def test_drift_proposes_a_recompile_and_the_approved_version_is_still_served(release):
    approved = build_approval(release)
    drifted = [build_release_session(number, "relctl sign") for number in range(11, 16)]
    catalog = derive_catalog(*build_release_sessions(), *drifted, statements=[approved])
    assert [candidate.recompiles for candidate in catalog.candidates] == [release.id]
    assert catalog.skills[0].active_version == approved.version
    assert "relctl sign" in catalog.candidates[0].signature.required
    assert "drifted" in catalog.skills[0].get_proposal(approved.at).reason


def test_a_rejected_procedure_stays_rejected_when_its_cluster_changes(release):
    rejection = replace(build_approval(release), ruling=Ruling.REJECT)
    grown = [build_release_session(number, "relctl sign") for number in range(11, 40)]
    other = [build_routine_session(number, "dbctl dump", "dbctl verify") for number in (50, 51, 52)]
    assert [candidate.name for candidate in derive_candidates(*grown, *other, statements=[rejection])] == [
        "dbctl-dump-verify"
    ]


def test_a_skill_is_suggested_once_when_its_first_action_is_run_manually(release):
    snapshot = Snapshot(derive(*build_release_sessions()).projects, LearnedIndex(), skills=[derive_skill(release)])
    preflight, context = PreflightService(lambda: snapshot), AgentContext("shop", session_id="live")
    assert [warning.kind for warning in preflight.check_command(context, "relctl build --version v3")] == [
        WarningKind.SKILL
    ]
    assert preflight.check_command(context, "relctl build --version v4") == []
    assert preflight.check_command(AgentContext("blog"), "relctl build --version v3") == []


def test_a_task_or_a_retired_skill_is_not_offered(release):
    assert SkillSuggestions([derive_skill(release)])
    assert not SkillSuggestions([derive_skill(release, form=Form.TASK)])
    assert not SkillSuggestions([replace(derive_skill(release), status=SkillStatus.RETIRED)])


@pytest.mark.parametrize(("results", "expected"), [("succeeded loaded loaded failed", 0.5), ("loaded", None)])
def test_effectiveness_leaves_out_unknown_results(results, expected):
    outcomes = tuple(SkillOutcome("s", UsageResult(result), 0) for result in results.split())
    assert Skill("s", "release", SkillStatus.ACTIVE, outcomes=outcomes).effectiveness == expected
