"""Renaming and editing a skill, and undoing a rejection or a removal."""

import pytest

from graphsvc.domain.errors import ConflictError, InvalidInputError
from graphsvc.local.skills.installer import install_skills
from tests.support.skills import build_release_session, build_release_sessions


@pytest.fixture
def candidate(tenant, reviewer):
    tenant.ingest_and_consolidate(*build_release_sessions())
    return reviewer.candidate(reviewer.candidates()[0]["id"])


def test_skill_is_renamed_and_edited_and_keeps_its_uses(tenant, reviewer, candidate, tmp_path):
    skill = reviewer.approve(candidate["id"], candidate["hash"])
    install_skills(reviewer, tmp_path / "home", None, tmp_path / "skills", dry_run=False)
    renamed = reviewer.revise_skill(skill["name"], name="ship-it", revision=skill["revision"])
    assert (renamed["id"], renamed["name"], renamed["version"]["number"]) == (skill["id"], "ship-it", 2)
    with pytest.raises(ConflictError):
        reviewer.revise_skill(skill["id"], name="other", revision=skill["revision"])

    markdown, script = renamed["version"]["files"]
    reviewer.revise_skill("ship-it", files=[markdown, script | {"content": "echo shipped\n"}])
    install_skills(reviewer, tmp_path / "home", None, tmp_path / "skills", dry_run=False)
    [directory] = (tmp_path / "skills").iterdir()
    assert (directory.name, (directory / "scripts/run.sh").read_text()) == ("ship-it", "echo shipped\n")
    assert 'name: "ship-it"' in (directory / "SKILL.md").read_text()

    tenant.ingest_and_consolidate(
        build_release_session(8, f"bash .claude/skills/{skill['name']}/scripts/run.sh"),
        build_release_session(9, "bash .claude/skills/ship-it/scripts/run.sh"),
        build_release_session(10, "bash .claude/skills/by-hand/scripts/run.sh"),
    )
    assert {item["name"]: item["outcomes"]["loads"] for item in reviewer.skills()} == {"ship-it": 2, "by-hand": 1}
    assert reviewer.skill("ship-it")["versions"][0] == skill["version"]
    for name, message in [("by-hand", "belongs to"), ("../up", "lowercase"), ("ship-it", "current version")]:
        with pytest.raises(InvalidInputError, match=message):
            reviewer.revise_skill("ship-it", name=name)


def test_script_without_a_command_is_refused(reviewer, candidate):
    markdown, script = candidate["files"]
    for content in ("", " \n\n", "#!/bin/bash\n  # nothing\n"):
        with pytest.raises(InvalidInputError, match=r"scripts/run\.sh is empty"):
            reviewer.approve(candidate["id"], candidate["hash"], edited=[markdown, script | {"content": content}])
    assert reviewer.skills() == []


def test_rejected_candidate_returns_to_the_queue_when_restored(tenant, reviewer, candidate):
    for _ in range(2):
        reviewer.rule("reject", candidate["id"], revision=candidate["revision"])
        assert reviewer.rule("restore", candidate["name"])["status"] == "REOPENED"
        tenant.query("mutation { consolidate }")
        assert reviewer.candidate(candidate["id"]) == candidate
    assert reviewer.approve(candidate["id"], candidate["hash"], revision=candidate["revision"])["status"] == "ACTIVE"
    tenant.query("mutation { consolidate }")
    assert (reviewer.candidates(), reviewer.skills()[0]["before"]["runs"]) == ([], 4)


def test_restored_rule_has_the_status_that_it_had_before(reviewer, agent):
    rules = [reviewer.define_rule("Pin the base image"), agent.define_rule("Sign each tag")]
    for rule in rules:
        with pytest.raises(InvalidInputError, match="Only a removed rule"):
            reviewer.restore_rule(rule["id"])
        reviewer.remove_rule(rule["id"], reason="Too strict", by="Ada")
    assert [rule["changes"][-1]["reason"] for rule in reviewer.rules(status="REMOVED")] == ["Too strict"] * 2
    assert [reviewer.restore_rule(rule["id"])["status"] for rule in rules] == ["ACTIVE", "QUARANTINED"]
    assert [rule["text"] for rule in agent.activate_rules()] == ["Pin the base image"]
