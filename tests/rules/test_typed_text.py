"""Text that a person did not type, such as pastes and harness messages, yields no rule, task or skill."""

import pytest
from msgspec.structs import replace

from graphsvc.domain.sessions import Speaker
from tests.support.sessions import derive, make_session, make_turn
from tests.support.skills import derive_catalog


def propose_rules(prompt):
    return [rule.content.text for rule in derive(make_session("s", make_turn(prompt, "make"))).rules]


@pytest.mark.parametrize(
    "prompt",
    [
        "Never saw a chart like it",
        "never went through on staging.",
        "Always broke on Mondays",
        "Never hit this before, any idea",
        "Always get a timeout on login",
        "Always nice to see green tests",
        "Next time it crashed again",
        'Why "this?\n<pasted_content id="7">\nA 5" screen.\nNever deploy on Mondays.\n</pasted_content id="7">',
        '<pasted_content id="7">\nNever deploy on Mondays.\n' + "More text.\n" * 80 + '</pasted_content id="7">',
        'Read this\n<document title="wiki">\nNever deploy on Mondays.\n</document>',
        "➜ app make\nNever deploy on Mondays.",
    ],
)
def test_statements_and_pastes_are_not_rules(prompt):
    assert propose_rules(prompt) == []


@pytest.mark.parametrize(
    "rule",
    ["Always apply migrations first.", "Never run tox before linting.", "Always get a review.", "Never re-run CI."],
)
def test_an_imperative_after_a_paste_is_a_rule(rule):
    paste = '<pasted_content id="7">\n' + "# Notes\n" * 100 + '</pasted_content id="7">'
    assert propose_rules(f"{paste}\n{rule}") == [rule]


def test_a_repeated_paste_is_not_a_task():
    text = "Rotate the harbour certificates and restart the gateway"

    def count_tasks(prompt):
        state = derive(*(make_session(f"s{n}", make_turn(prompt, "make rotate"), day=n) for n in range(3)))
        return sum(cluster.kind == "task" for cluster in state.clusters)

    assert (count_tasks(text), count_tasks(f'<pasted_content id="1">\n{text}\n</pasted_content id="1">')) == (1, 0)


@pytest.mark.parametrize(
    "prompt",
    [
        "# Selected text:\nNever deploy on Mondays.\n\n## My request:\nExplain it",
        "<state_snapshot>\nNever deploy on Mondays.",
        "You are a diarist for another session.\nNever greet the reader.",
    ],
)
def test_stored_harness_text_is_not_a_rule(prompt):
    assert derive(make_session("s", make_turn(prompt))).rules == []


def test_stored_built_in_commands_are_not_tasks_or_skills():
    turns = [make_turn("/clear", skills=("clear",)), make_turn("/init", "make docs", skills=("init",))]
    sessions = [make_session(f"s{n}", *turns, day=n) for n in range(3)]
    assert [cluster for cluster in derive(*sessions).clusters if cluster.kind == "task"] == []
    assert derive_catalog(*sessions).skills == []


def test_stored_imported_turns_join_no_sessions():
    imported = replace(
        make_turn("Never deploy on Mondays"), id="external-import-turn-1", origin="external-import-turn-1"
    )
    continued = [make_session(name, make_turn(f"Plot {name}", "make")) for name in "ab"]
    state = derive(*(replace(session, turns=(imported, *session.turns)) for session in continued))
    assert (state.rules, {assignment.root_id for assignment in state.assignments}) == ([], {"a", "b"})


def test_internal_sessions_are_not_counted():
    brief = make_turn("Judge this action", "git status", speaker=Speaker.AGENT)
    plan = make_turn("Implement the following plan:\n\n# Tides", "make")
    sessions = [
        make_session("typed", make_turn("Plot", "make")),
        make_session("plan", plan),
        replace(make_session("guard", brief), agent="codex"),
    ]
    assert [project.sessions for project in derive(*sessions).projects] == [2]
