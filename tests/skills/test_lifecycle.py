"""A property test of the skill state machine."""

from hypothesis import given, settings
from hypothesis import strategies as st

from graphsvc.skills.lifecycle import SkillStatus
from graphsvc.skills.models import Decision, Ruling
from graphsvc.skills.versions import build_version
from tests.support.sessions import DAY, MONDAY
from tests.support.skills import build_release_session, build_release_sessions, derive_catalog

NEW_COMMANDS = "relctl sign", "relctl wipe"


@settings(max_examples=30)
@given(st.lists(st.sampled_from([*Ruling, Ruling.APPROVE, *NEW_COMMANDS]), max_size=8))
def test_no_sequence_of_operations_serves_unapproved_files_or_changes_a_version(operations):
    sessions, decisions, approved, versions = build_release_sessions(2), [], set(), {}
    catalog = derive_catalog(*sessions)
    for number, operation in enumerate(operations, 1):
        candidate = next(iter(catalog.candidates), None)
        if operation in NEW_COMMANDS:
            sessions += [build_release_session(len(sessions) + n, operation) for n in range(12)]
        elif target := (candidate and (candidate.recompiles or candidate.id)) or next(
            (skill.id for skill in catalog.skills), None
        ):
            version = candidate and build_version(candidate, None)
            decisions.append(Decision(target, operation, "reviewer", MONDAY + number * DAY, version=version))
            approved |= {version} if operation is Ruling.APPROVE else set()
        catalog = derive_catalog(*sessions, statements=decisions[::-1])
        for skill in catalog.skills:
            previous_versions = versions.get(skill.id, [])
            assert skill.versions[: len(previous_versions)] == previous_versions
            assert (
                skill.active_version in approved if skill.status is SkillStatus.ACTIVE else skill.active_version is None
            )
            versions[skill.id] = skill.versions
        assert versions.keys() == {skill.id for skill in catalog.skills}
