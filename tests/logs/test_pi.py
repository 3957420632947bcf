import pytest

from graphsvc.domain.session_identity import get_turn_key
from tests.support.format_records import (
    PROMPT,
    build_pi_call,
    build_pi_entries,
    build_pi_header,
    build_pi_message,
    build_pi_result,
)
from tests.support.logs import encode_jsonl, format_timestamp, list_calls, list_prompts, read_log_bytes, read_session

HEADER, USER_MESSAGE, BASH_CALL, BASH_RESULT = build_pi_entries()


@pytest.mark.parametrize(
    ("text", "is_error", "expected"),
    [
        ("Command exited with code 1", False, ("ok", None, "Command exited with code 1")),
        ("(no output)\n\nCommand exited with code 1", True, ("failed", 1, "")),
        ("tail\n\n[Showing lines 5-9 of 9.]\n\nCommand exited with code 3", True, ("failed", 3, "tail")),
        ("Command timed out after 5 seconds", True, ("failed", None, "Command timed out after 5 seconds")),
        ("building\n\nCommand aborted", True, ("interrupted", None, "building")),
        ("Tool execution was blocked", True, ("blocked", None, "")),
    ],
)
def test_results_set_the_outcome(text, is_error, expected):
    (call,) = list_calls(read_session(HEADER, USER_MESSAGE, BASH_CALL, build_pi_result(3, "t1", text, is_error)))
    assert (call.outcome, call.exit_code, call.output) == expected


def test_every_branch_is_read_and_generated_messages_start_no_turn():
    session = read_session(
        *build_pi_entries(),
        {"type": "branch_summary", "id": "b", "summary": "Tried make", "usage": {"input": 9, "output": 1}},
        build_pi_message(5, "bashExecution", None, command="ls", output="a"),
        build_pi_message(6, "user", "Try just") | {"parentId": None},
        build_pi_call(7, "t2", "bash", {"command": "ju"}, stopReason="aborted"),
        {"type": "usage", "id": "u", "timestamp": format_timestamp(900), "model": "m", "usage": {"cacheRead": 5}},
    )
    first, second = session.turns
    assert (list_prompts(session), len(list_calls(session)), first.tokens) == ([PROMPT, "Try just"], 1, 57)
    assert (second.interrupted, second.ended_at - second.started_at) == (True, 1)
    assert (second.requests[-1].model, second.requests[-1].cache_read_tokens) == ("m", 5)


def test_messages_with_an_unused_role_are_counted():
    messages = [build_pi_message(5, "bashExecution", None), build_pi_message(6, "reviewer", "Looks good")]
    _, log = read_log_bytes(encode_jsonl(*build_pi_entries(), *messages))
    assert log.ignored_records == {"bashExecution": 1, "reviewer": 1}


def test_a_fork_names_its_parent_and_shares_its_turn_keys():
    parent_path = "C:\\pi\\--cafe--\\2026-03-01T10-00-00-000Z_p1.jsonl"
    fork = read_session(build_pi_header("p2", 60, parentSession=parent_path), USER_MESSAGE)
    parent = read_session(HEADER, USER_MESSAGE)
    unrelated = read_session(build_pi_header("p3"), USER_MESSAGE | {"id": "0badcafe"})
    fork_key, parent_key, unrelated_key = (get_turn_key(item, item.turns[0]) for item in (fork, parent, unrelated))
    assert fork.parent_id == "p1"
    assert fork_key == parent_key != unrelated_key


def test_migrating_a_version_1_file_keeps_its_turn_ids():
    old_message = {key: value for key, value in USER_MESSAGE.items() if key not in ("id", "parentId")}
    assert read_session(HEADER, old_message).turns[0].id == read_session(HEADER, USER_MESSAGE).turns[0].id


def test_skills_and_instruction_files_are_separated_from_the_prompt():
    context = '<project_instructions path="/srv/cafe/AGENTS.md">\nRun `make lint`.\n</project_instructions>'
    skill = '<skill name="ship" location="/s/ship/SKILL.md">\nRun `make ship`.\n</skill>\n\nto staging'
    system_message = build_pi_message(1, "system", "", sections={"project_context": context})
    (turn,) = read_session(HEADER, system_message, build_pi_message(2, "user", skill)).turns
    assert (turn.prompt, turn.skills) == ("/ship to staging", ("ship",))
    assert [item.commands for item in turn.instructions] == [("make lint",), ("make ship",)]


def test_edits_keep_only_paths_and_nested_calls_are_read():
    edit = {"path": "app.py", "edits": [{"oldText": "espresso", "newText": "ristretto"}]}
    nested_call = {"id": "n1", "name": "bash", "arguments": {"command": "make"}, "status": "error", "error": "no rule"}
    result = build_pi_result(3, "t1", "Edited", False, nestedCalls={"calls": [nested_call]})
    session = read_session(HEADER, USER_MESSAGE, build_pi_call(2, "t1", "edit", edit), result)
    calls = [(call.paths, call.command, call.outcome) for call in list_calls(session)]
    assert calls == [(("app.py",), None, "ok"), ((), "make", "failed")]
    assert "espresso" not in repr(session)
    assert "ristretto" not in repr(session)
