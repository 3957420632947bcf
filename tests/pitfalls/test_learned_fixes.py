import pytest

from graphsvc.domain.sessions import Call, Outcome
from graphsvc.domain.warnings import AgentContext
from graphsvc.pitfalls.messages import format_fix
from tests.support.advice import build_preflight_service, make_daily_sessions
from tests.support.sessions import derive, make_edit, make_failed_call, make_read, make_shell_call, make_tool_call

CALLER = AgentContext("shop")
STALE_SCHEMA = make_failed_call("zap up", "error: the schema is older than the models")
OVERSIZE_READ = Call("", "Read", Outcome.FAILED, paths=("logs/a.log",), output="The file is too large to return.")


def mine_pitfall(calls, session_count=2):
    (pitfall,) = derive(*make_daily_sessions(*[calls] * session_count)).pitfalls
    return pitfall


@pytest.mark.parametrize(
    ("command", "error", "retry", "next_command", "expected_fix", "valid_command"),
    [
        ("ruby3 a.rb", "Anwendung nicht gefunden", "ruby a.rb", "ruby3 b.rb", "ruby b.rb", "ruby b.rb"),
        (
            "yarn add a",
            "yarn : C:\\bin\\yarn.ps1 is not digitally signed, see the execution policy",
            "yarn.cmd add a",
            "yarn build",
            "yarn.cmd build",
            "yarn.cmd build",
        ),
        (
            "zap a && zap b",
            'Zeile:1 Zeichen:7\n+ zap a && zap b\nDas Token "&&" ist kein gültiges Trennzeichen.',
            "zap a; zap b",
            "make && make docs",
            "It worked without that.",
            "make; make docs",
        ),
        (
            "ls; echo =====; pwd",
            "a.txt\nzsh:1: ==== not found",
            "ls; echo '====='; pwd",
            "date; echo ==; id",
            "It worked in quotes.",
            'date; echo "=="; [[ a == b ]]',
        ),
        (
            "sed -i s/a/b/ x.md",
            'sed: 1: "x.md": extra characters at the end of x command',
            "sed -i '' s/a/b/ x.md",
            "sed -i s/c/d/ y.md",
            "sed -i '' s/c/d/ y.md",
            "sed -i '' s/c/d/ y.md; sed -n 1p y.md",
        ),
        (
            "proxy zap build",
            "error: unrecognized subcommand 'zap'",
            "zap build",
            "proxy zap lint",
            "zap lint",
            "proxy git status",
        ),
    ],
)
def test_trigger_is_learned_from_the_difference(command, error, retry, next_command, expected_fix, valid_command):
    service = build_preflight_service(*make_daily_sessions(*[[make_failed_call(command, error), retry]] * 2))
    assert [warning.fix for warning in service.check_command(CALLER, next_command)] == [expected_fix]
    assert service.check_command(CALLER, valid_command) == []


@pytest.mark.parametrize(
    ("calls", "expected_fix"),
    [
        ([STALE_SCHEMA, make_edit("db/schema.sql"), "zap up"], "It worked after an edit of `db/schema.sql`."),
        ([STALE_SCHEMA, "cd api && zap up"], "It worked in the directory `api`."),
        (
            [make_failed_call("zap style --check", "Would reformat: a.py"), "zap fmt", "zap style --check"],
            "It worked after `zap fmt`.",
        ),
        (
            [OVERSIZE_READ, Call("", "Read", Outcome.OK, paths=("logs/a.log",), arguments={"limit": 50})],
            "It worked with `limit=...`.",
        ),
        ([OVERSIZE_READ, make_tool_call("Grep", path="logs/a.log", pattern="x")], "`Grep` worked on the same input."),
        (
            [
                make_failed_call("cat ci/build.yml", "cat: ci/build.yml: No such file or directory"),
                make_read("ci/build.yaml"),
            ],
            "`ci/build.yaml` exists.",
        ),
    ],
)
def test_context_fix_needs_two_sessions(calls, expected_fix):
    assert format_fix(mine_pitfall(calls).fix) == expected_fix
    (pitfall,) = derive(*make_daily_sessions(calls, calls[:1], calls[:1])).pitfalls
    assert pitfall.fix is None


def test_edits_of_different_files_are_not_a_fix():
    (pitfall,) = derive(
        *make_daily_sessions(*([STALE_SCHEMA, make_edit(f"m{index}.py"), "zap up"] for index in range(3)))
    ).pitfalls
    assert pitfall.fix is None


@pytest.mark.parametrize(
    ("calls", "expected_fix"),
    [
        (
            [make_failed_call("zap up", "error: no seat is assigned. Run `zap enroll`."), "zap enroll", "zap up"],
            "`zap enroll`",
        ),
        ([make_shell_call("zap push --all", "Blocked: one branch at a time", Outcome.BLOCKED), "zap push"], "`--all`"),
    ],
)
def test_dictated_or_bypassing_fix_is_withheld_for_reviewers(calls, expected_fix):
    pitfall = mine_pitfall(calls)
    assert pitfall.fix is None
    assert expected_fix in format_fix(pitfall.withheld_fix)


def test_project_command_is_not_served_in_another_project():
    failure = make_failed_call("zed fmt", "zsh: command not found: zed")
    sessions = make_daily_sessions(*[[failure, "bin/zed fmt"]] * 2) + make_daily_sessions(
        [failure], start=2, cwd="/work/blog"
    )
    assert build_preflight_service(*sessions).check_command(CALLER, "zed lint")[0].fix == "bin/zed lint"
    assert build_preflight_service(*sessions).check_command(AgentContext("blog"), "zed lint")[0].fix is None


def test_quoting_is_not_offered_for_a_glob_that_is_meant_for_the_shell():
    service = build_preflight_service(
        *make_daily_sessions(
            *[[make_failed_call("zap get a?b=1", "zsh: no matches found: a?b=1"), "zap get 'a?b=1'"]] * 2
        )
    )
    (warning,) = service.record_result(CALLER, "ls *.md", "zsh: no matches found: *.md", True)
    assert warning.fix is None


def test_program_of_an_activated_environment_is_evaluated_separately():
    calls = [make_failed_call("zed fmt", "zsh: command not found: zed"), "source env/bin/activate && zed fmt"]
    service = build_preflight_service(*make_daily_sessions(*[calls] * 3))
    assert service.check_command(CALLER, "zed lint")[0].fix == "It worked after `source env/bin/activate`."
    assert service.check_command(CALLER, ". env/bin/activate; zed lint") == []


def test_subcommand_that_a_wrapper_rejects_is_predicted_only_in_that_position():
    failure = make_failed_call("rtk zap build", "error: unrecognized subcommand 'zap'")
    service = build_preflight_service(*make_daily_sessions(*[[failure, "zap build"]] * 2))
    assert service.check_command(CALLER, "rtk zap lint")[0].fix == "zap lint"
    assert service.check_command(CALLER, "rtk proxy zap lint") == []
