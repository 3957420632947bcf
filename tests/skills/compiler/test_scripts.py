import re
import shlex

import pytest
import yaml
from hypothesis import example, given, settings
from hypothesis import strategies as st

from graphsvc.skills.models import SKILL_MARKDOWN_PATH
from tests.support.sessions import make_edit, make_session, make_turn
from tests.support.skills import (
    ScriptRunner,
    assert_well_formed,
    build_release_session,
    build_release_sessions,
    build_routine_session,
    compile_runs,
    derive_candidates,
)

SPECIAL_FRAGMENTS = [
    "$(touch hit)",
    "`touch hit`",
    "!`touch hit`",
    "; touch hit",
    "'",
    '"',
    "\\",
    "\n",
    "\n---\n",
    "*",
    "@/etc/x",
]
SPECIAL_FRAGMENTS += ["$ARGUMENTS", "${x}", " ", "a", "é", "#", ": ", "</b>", "&& touch hit", "\n```!\ntouch hit\n```"]
special_texts = st.lists(st.sampled_from(SPECIAL_FRAGMENTS), min_size=1, max_size=5).map(
    lambda fragments: "x" + "".join(fragments)
)


@pytest.fixture(scope="module")
def release():
    return derive_candidates(*build_release_sessions())[0]


def test_script_runs_the_steps_and_captures_a_printed_value(release, tmp_path):
    runner = ScriptRunner(tmp_path, release)
    assert runner.run("--version", "v9").returncode == 0
    assert runner.calls == [
        ["build", "--version", "v9"],
        ["upload", "--version", "v9"],
        ["promote", "z77", "--stage", "prod"],
    ]


@pytest.mark.parametrize(
    ("arguments", "status", "expected"),
    [
        (["--help"], 0, "--version VALUE"),
        (["--version", "v9", "--dry-run"], 0, "+ relctl upload --version v9"),
        ([], 2, "--version is required"),
        (["--version"], 2, "needs a value"),
        (["--verison", "v9"], 2, "Unknown argument"),
        (["--version", "v9", "--promote-target", "--all"], 2, "may not begin with a dash"),
    ],
)
def test_help_dry_run_and_invalid_arguments_run_nothing(release, tmp_path, arguments, status, expected):
    runner = ScriptRunner(tmp_path, release)
    process = runner.run(*arguments)
    assert (process.returncode, runner.calls) == (status, [])
    assert expected in process.stdout + process.stderr


@pytest.mark.parametrize(
    ("relctl", "status", "steps", "expected"),
    [
        ("[ $1 = build ] || exit 7", 7, 2, ""),
        ("true", 2, 2, "No earlier step printed a value"),
        ("echo 'Uploaded as artifact z77'", 1, 3, "Not verified"),
    ],
)
def test_script_stops_at_a_failure_a_missing_value_or_a_missing_success_message(
    release, tmp_path, relctl, status, steps, expected
):
    runner = ScriptRunner(tmp_path, release, relctl)
    process = runner.run("--version", "v9")
    assert (process.returncode, len(runner.calls)) == (status, steps)
    assert expected in process.stderr


def test_optional_step_can_be_skipped(tmp_path):
    [candidate] = derive_candidates(*(build_release_session(n, *["relctl sign"] * (n % 3 > 0)) for n in range(9)))
    runner = ScriptRunner(tmp_path, candidate)
    runner.run("--version", "v9")
    assert ["sign"] in runner.calls
    runner.run("--version", "v9", "--without-relctl-sign")
    assert [call[0] for call in runner.calls] == ["build", "upload", "promote"]


def test_step_that_always_had_an_argument_requires_one(tmp_path):
    forms = ["--all"] * 3 + ["a{n}.txt"] * 4
    runner = ScriptRunner(tmp_path, compile_runs(*([f"relctl pack {form}", "relctl upload"] for form in forms)))
    assert "relctl pack needs" in runner.run().stderr
    assert runner.run("--all").returncode == 0


def test_usual_switch_is_passed_unless_disabled(tmp_path):
    [candidate] = derive_candidates(
        *(build_routine_session(n, "relctl build" + " --fast" * (n > 1), "relctl upload") for n in range(6))
    )
    runner = ScriptRunner(tmp_path, candidate)
    runner.run()
    assert runner.calls[0] == ["build", "--fast"]
    runner.run("--without-fast")
    assert runner.calls[0] == ["build"]


def test_files_pass_shellcheck_and_the_skill_validator(release, tmp_path):
    assert_well_formed(release, tmp_path)


@settings(max_examples=40)
@given(special_texts)
def test_parameter_value_is_passed_as_one_argument(release, tmp_path_factory, value):
    runner = ScriptRunner(directory := tmp_path_factory.mktemp("value"), release)
    runner.run("--version", value)
    assert runner.calls[0] == ["build", "--version", value]
    assert not (directory / "hit").exists()


@settings(max_examples=40)
@given(special_texts)
def test_word_from_a_log_is_passed_unchanged(tmp_path_factory, word):
    runs = (build_routine_session(n, f"relctl build --note {shlex.quote(word)}", "relctl upload") for n in range(3))
    [candidate] = derive_candidates(*runs)
    runner = ScriptRunner(directory := tmp_path_factory.mktemp("word"), candidate)
    runner.run(*(part for parameter in candidate.parameters for part in (f"--{parameter.name}", word)))
    assert runner.calls == [["build", "--note", word], ["upload"]]
    assert not (directory / "hit").exists()


@settings(max_examples=25)
@given(special_texts)
def test_variable_path_or_input_from_a_log_is_never_executed(tmp_path_factory, word):
    quoted = shlex.quote(word)
    line = f"NOTE={quoted} relctl --zone {quoted} build <<< {quoted} > {quoted}"
    [candidate] = derive_candidates(*(build_routine_session(n, line, "relctl upload") for n in range(3)))
    runner = ScriptRunner(directory := tmp_path_factory.mktemp("around"), candidate)
    runner.run(*(part for parameter in candidate.parameters for part in (f"--{parameter.name}", word)))
    assert runner.calls in ([["--zone", word, "build"], ["upload"]], [] if "/" in word else None)
    assert not (directory / "hit").exists()


@settings(max_examples=8)
@given(special_texts)
@example("".join(SPECIAL_FRAGMENTS))
def test_request_from_a_log_is_inert_in_the_markdown(tmp_path_factory, words):
    request = f"Publish the weekly newsletter {words} for our readers"
    work = f"relctl build --note {shlex.quote(words)}", make_edit("news.md"), "relctl upload"
    candidates = derive_candidates(*(make_session(f"s{n}", make_turn(request, *work), day=n) for n in range(3)))
    assert candidates
    for candidate in candidates:
        assert_well_formed(candidate, tmp_path_factory.mktemp("request"))
        for markdown in (
            file.content for files in candidate.forms.values() for file in files if file.path == SKILL_MARKDOWN_PATH
        ):
            _, front_matter, body = markdown.split("---\n", 2)
            assert list(yaml.safe_load(front_matter)) == ["name", "description"]
            assert not re.search(r"!`|```|\$|@|</", front_matter + body)
