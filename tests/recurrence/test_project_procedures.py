"""Which procedures get a row of their own, which rows are generic, and how they are titled."""

import pytest

from graphsvc.recurrence.models import ClusterKind
from tests.support.sessions import derive, derive_map, format_steps, make_edit, make_session, make_tool_call, make_turn

COMMIT = ["git add -A", "git commit -m change"]
COMMIT_STEPS = ["git add", "git commit"]


def make_sessions(*runs):
    return [make_session(f"s{number}", make_turn("", *calls), day=number) for number, calls in enumerate(runs)]


def derive_rows(*runs):
    return [(format_steps(row), row.statistics.session_count) for row in derive_map(*make_sessions(*runs))]


def test_a_pull_request_is_not_the_optional_tail_of_the_commit_row():
    pull_request = [*COMMIT, "git push", "glab mr create"]
    assert derive_rows(*[COMMIT] * 14, *[pull_request] * 6) == [
        ([*COMMIT_STEPS, "(git push)"], 20),
        ([*COMMIT_STEPS, "git push", "glab mr create"], 6),
    ]


def test_a_commit_that_mostly_leads_to_a_pull_request_is_shown_once():
    sessions = make_sessions(*[COMMIT] * 2, *[[*COMMIT, "glab mr create"]] * 6)
    (row,) = derive_map(*sessions)
    assert format_steps(row) == [*COMMIT_STEPS, "glab mr create"]
    assert [cluster.same_as for cluster in derive(*sessions).clusters if cluster.generic] == [row.id]


def test_checks_before_a_commit_are_a_row_that_does_not_end_with_staging():
    runs = [COMMIT] * 10 + [["dune build", "dune test", *COMMIT]] * 6
    assert derive_rows(*runs) == [(COMMIT_STEPS, 16), (["dune build", "dune test"], 6)]


def test_a_merge_that_many_sessions_do_is_not_a_variant_of_opening_the_pull_request():
    opening, merging = ["forge draft", "forge request"], ["forge pipeline watch", "forge merge"]
    rows = derive_rows(*[opening] * 14, *[[*opening, *merging]] * 6)
    assert [(steps[-2:], session_count) for steps, session_count in rows] == [(opening, 20), (merging, 6)]


@pytest.mark.parametrize(
    ("call", "action"),
    [
        ("dbmate migrate", "dbmate migrate"),
        ("./scripts/new-page.sh about", "new-page.sh"),
        (make_tool_call("mcp__tracker__create_ticket", title="x"), "tracker.create_ticket"),
    ],
)
def test_one_command_that_many_sessions_run_is_a_row(call, action):
    assert derive_rows(*[[make_edit(), call]] * 4) == [([action], 4)]
    assert derive_rows(*[[make_edit(), call]] * 3) == []


def test_a_command_before_a_commit_keeps_its_own_row():
    assert derive_rows(*[COMMIT] * 8, *[["dbmate migrate", *COMMIT]] * 5) == [
        (COMMIT_STEPS, 13),
        (["dbmate migrate"], 5),
    ]


@pytest.mark.parametrize("command", ["git fetch", "curl -X POST localhost:9/a", "pkill server", "gh pr view"])
def test_one_general_purpose_command_or_read_is_no_row(command):
    assert derive_rows(*[[command]] * 6) == []


@pytest.mark.parametrize(
    ("calls", "expected"),
    [
        (COMMIT, True),
        (["jj describe", "jj new"], True),
        (["git stash", "git stash pop"], True),
        ([*COMMIT, "glab mr create"], False),
        (["git-cliff generate", "gitleaks detect"], False),
    ],
)
def test_only_plain_version_control_is_generic(calls, expected):
    assert derive_map(*make_sessions(*[calls] * 4))[0].generic is expected


@pytest.mark.parametrize(
    ("calls", "expected"),
    [
        (["make fmt", "make lint", "make test"], "Format, lint and test with make"),
        ([*COMMIT, "git push", "gh pr create"], "Commit, push and create PR with gh"),
        (["gh run list", "gh run view 7"], "List and view runs with gh"),
        (["npm run db:seed"], "Run db:seed with npm"),
        (["python tools/reindex.py"], "Run reindex.py"),
        ([make_tool_call("mcp__tracker__create_ticket")], "Create ticket with tracker"),
    ],
)
def test_a_title_says_what_the_procedure_does(calls, expected):
    assert derive_map(*make_sessions(*[calls] * 4))[0].title == expected


def test_requests_in_any_wording_that_start_with_the_same_reads_are_one_job():
    requests = [
        "The nightly pipeline went red overnight",
        "Something upstream broke our packaging step",
        "Investigate yesterday's timeout on the runners",
        "Bitte kümmere dich um den roten Lauf",
    ]
    sessions = [
        make_session(f"s{n}", make_turn(request, "ci job list", "ci job logs", make_edit(f"{n}.py"), "make test"))
        for n, request in enumerate(requests)
    ]
    (job,) = derive_map(*sessions)[:1]
    assert (job.kind, job.statistics.run_count) == (ClusterKind.TASK, 4)
    assert format_steps(job) == ["ci job list", "ci job logs", "edit files", "make test"]
    assert [cluster.same_as for cluster in derive(*sessions).clusters if "ci job list" in cluster.owned_actions] == [
        job.id
    ]


def test_a_task_that_only_ends_with_the_usual_checks_is_hidden_by_them():
    checks = ["make lint", "make test"]
    tasks = [make_session(f"t{n}", make_turn("Add a regression test", make_edit(f"{n}.py"), *checks)) for n in range(2)]
    assert [format_steps(row) for row in derive_map(*make_sessions(*[checks] * 6), *tasks)] == [checks]
