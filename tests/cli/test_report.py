import time

import pytest

from graphsvc.cli.report_formatting import describe_pitfalls
from tests.support.command_line import CommandLine
from tests.support.sessions import DAY, MONDAY, make_read, make_session, make_turn
from tests.support.skills import build_release_session, build_release_sessions


@pytest.fixture
def demo_cli(tmp_path, demo):
    return CommandLine(tmp_path, GRAPHSVC_URL=demo.url, GRAPHSVC_TOKEN=demo.token)


def test_report_has_costs_in_every_format(demo_cli):
    report = demo_cli.get_json("report")
    for costs in (
        [procedure["dollars"] for procedure in report["costliestProcedures"]],
        [pitfall["dollarsLost"] for pitfall in report["costliestPitfalls"]],
    ):
        assert costs == sorted(costs, reverse=True)
        assert 0 < costs[0] < report["usage"]["dollars"]
    assert report["pending"]["candidateCount"] >= len(report["pending"]["candidates"]) > 0
    summary = f"${report['usage']['dollars']:.2f} at list prices"
    assert summary in demo_cli.get_output("report")
    markdown = demo_cli.get_output("report", "--markdown")
    assert summary in markdown
    assert "\n## Costliest pitfalls\n" in markdown


def test_pitfalls_with_the_same_subject_and_cause_get_distinct_texts():
    rows = [("a", "`make`", "no rule"), ("b", "`make`", "no space"), ("c", "`make`", "no space"), ("d", "`go`", "oops")]
    pitfalls = [
        {"id": pitfall_id, "subject": subject, "cause": "It fails.", "fix": None, "error": error}
        for pitfall_id, subject, error in rows
    ]
    assert describe_pitfalls(pitfalls) == [
        "`make`: It fails. Error: no rule",
        "`make`: It fails. Error: no space (b)",
        "`make`: It fails. Error: no space (c)",
        "`go`: It fails.",
    ]


def test_only_what_first_occurred_in_the_period_is_new(demo_cli):
    whole, recent = (demo_cli.get_json("report", "last", days, "days", "--limit", "100") for days in ("90", "20"))
    assert whole["newProcedures"] == whole["costliestProcedures"]
    assert len(recent["newProcedures"]) < len(recent["costliestProcedures"])
    assert len(recent["newPitfalls"]) < len(recent["costliestPitfalls"])


def test_invalid_period_is_an_error(demo_cli):
    assert "'soon'" in demo_cli.get_error("report", "soon")
    assert "either" in demo_cli.get_error("report", "7d", "--since", "2026-01-01")


def test_approved_rule_is_reported_only_after_its_approval(cli, reviewer):
    rule = reviewer.define_rule("Never run `git push --force`")
    assert [row["id"] for row in cli.get_json("report")["rules"]] == [rule["id"]]
    assert "Obeyed before approval" in cli.get_output("report")
    assert cli.get_json("report", "last year")["rules"] == []


def test_approved_skill_is_reported_with_its_uses_in_the_period(cli, tenant, reviewer):
    tenant.ingest_and_consolidate(*build_release_sessions())
    candidate = reviewer.candidate(reviewer.candidates()[0]["id"])
    name = reviewer.approve(candidate["id"], candidate["hash"])["name"]
    day = int((time.time() - MONDAY) // DAY) + 2
    tenant.ingest_and_consolidate(
        make_session("used", make_turn("Ship", make_read(), skills=(name,)), day=day),
        *(build_release_session(day + offset) for offset in (1, 2)),
    )
    (effect,) = cli.get_json("report")["skills"]
    assert (effect["skill"]["name"], effect["loads"], effect["manualRuns"]) == (name, 1, 2)
    assert f"| `{name}` | 1 | 2 | " in cli.get_output("report", "--markdown")
    (effect,) = cli.get_json("report", "today")["skills"]
    assert (effect["loads"], effect["manualRuns"]) == (0, 0)
    assert cli.get_json("report", "last year")["skills"] == []
