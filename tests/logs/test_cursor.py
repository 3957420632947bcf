import json
import re

import pytest

from tests.support.format_records import (
    COMMAND,
    PROMPT,
    START_TIME,
    build_cursor_call,
    build_cursor_lines,
    build_cursor_prompt,
)
from tests.support.logs import encode_jsonl, list_calls, read_log_file, read_session


def read_transcript(project_directory, name, *records):
    path = project_directory / "agent-transcripts" / f"{name}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encode_jsonl(*records))
    (session,), _ = read_log_file(path)
    return session


def list_ids(session):
    return [item.id for turn in session.turns for item in (turn, *turn.calls)]


def test_calls_have_no_outcome_time_or_tokens():
    session = read_session({"type": "metadata", "metadata": {}}, *build_cursor_lines(), name="u1.jsonl")
    (turn,) = session.turns
    (call,) = turn.calls
    assert (session.id, session.agent, turn.prompt, turn.reply) == ("u1", "cursor", PROMPT, "")
    assert (turn.started_at, turn.ended_at, turn.tokens) == (START_TIME, None, 0)
    assert (call.command, call.outcome, call.started_at) == (COMMAND, "unknown", None)


@pytest.mark.parametrize(
    ("time", "expected"),
    [
        ("3:30 PM (UTC+5:30)", START_TIME),
        ("2:00\u202fAM (UTC-8)", START_TIME),
        ("12:00 AM (UTC+0)", START_TIME - 10 * 3600),
        ("13:00 PM (UTC+99)", None),
        (None, None),
    ],
)
def test_prompt_times_are_converted_to_utc(time, expected):
    assert read_session(build_cursor_prompt(PROMPT, time)).started_at == expected


def test_only_typed_text_is_a_persons_prompt():
    skills = "<manually_attached_skills>\nSkill Name: ship\nPath: /s/SKILL.md\n</manually_attached_skills>\n"
    session = read_session(
        {"role": "user", "message": {"content": "<user_info>\nOS: linux\n</user_info>"}},
        build_cursor_prompt("What does </user_query> mean?", context=skills),
        build_cursor_prompt("Briefly inform the user about the task result and go on."),
        {"type": "turn_ended", "status": "aborted"},
        build_cursor_prompt("Menu\n\nImplement the plan as specified, it is attached here."),
    )
    typed, plan = session.turns
    assert (typed.prompt, typed.skills, typed.interrupted) == ("What does </user_query> mean?", ("ship",), True)
    assert (typed.speaker, plan.speaker) == ("person", "agent")


def test_file_tools_keep_only_paths_and_secrets_are_redacted():
    session = read_session(
        *build_cursor_lines("DB_PASSWORD=hunter2hunter2 make"),
        build_cursor_call("StrReplace", {"path": "a.py", "old_string": "hunter2", "new_string": "x"}),
        build_cursor_call("EditNotebook", {"target_notebook": "b.ipynb", "new_string": "hunter2"}),
        build_cursor_call("ApplyPatch", "*** Begin Patch\n*** Add File: c.py\n+hunter2\n*** End Patch"),
        build_cursor_call("Delete", {"path": "d.py"}),
        build_cursor_call("CallMcpTool", {"server": "shop", "toolName": "refund", "arguments": {"order": 7}}),
    )
    _, *edits, mcp_call = list_calls(session)
    assert [call.paths for call in edits] == [("a.py",), ("b.ipynb",), ("c.py",), ("d.py",)]
    assert (mcp_call.tool, mcp_call.arguments) == ("mcp__shop__refund", {"order": 7})
    assert "hunter2" not in repr(session)


def test_only_a_duplicated_chat_shares_ids(tmp_path):
    lines = build_cursor_lines()
    original_ids = list_ids(read_transcript(tmp_path / "cafe", "u1/u1", *lines))
    assert list_ids(read_transcript(tmp_path / "cafe", "u2/u2", *lines, *lines))[:2] == original_ids
    untimed_lines = [build_cursor_prompt(PROMPT, None), lines[1]]
    other_sessions = (
        read_transcript(tmp_path / "bar", "u3/u3", *lines),
        read_transcript(tmp_path / "cafe", "u4/u4", build_cursor_prompt(PROMPT, "10:01 AM (UTC)"), lines[1]),
        read_transcript(tmp_path / "cafe", "u5/u5", *untimed_lines),
        read_transcript(tmp_path / "cafe", "u6/u6", *untimed_lines),
    )
    assert len({*original_ids, *(item_id for session in other_sessions for item_id in list_ids(session))}) == 10


def test_a_subagents_directory_names_its_parent(tmp_path):
    session = read_transcript(tmp_path / "cafe", "u1/subagents/u2", *build_cursor_lines())
    assert (session.id, session.parent_id, session.turns[0].speaker) == ("u2", "u1", "agent")


@pytest.mark.parametrize(
    ("slug", "path", "expected"),
    [
        ("srv-my-cafe", "/srv/my_cafe/src/app.py", "/srv/my_cafe"),
        ("c-work-cafe", "C:\\work\\cafe\\app.py", "C:\\work\\cafe"),
        ("srv-my-cafe", "/etc/hosts", None),
    ],
)
def test_the_working_directory_is_the_ancestor_with_the_projects_slug(tmp_path, slug, path, expected):
    records = build_cursor_prompt(PROMPT), build_cursor_call("Read", {"path": path})
    assert read_transcript(tmp_path / slug, "u1/u1", *records).cwd == expected


def test_the_working_directory_is_found_on_disk_unless_it_is_ambiguous(tmp_path):
    checkout = tmp_path / "my_cafe"
    checkout.mkdir()
    project_directory = tmp_path / re.sub(r"[^a-zA-Z0-9]+", "-", str(checkout)).strip("-")

    def read_directory():
        return read_transcript(project_directory, "u1", build_cursor_prompt(PROMPT)).cwd

    assert read_directory() == str(checkout)
    (tmp_path / "my" / "cafe").mkdir(parents=True)
    assert read_directory() is None
    (project_directory / ".workspace-trusted").write_text(json.dumps({"workspacePath": "/srv/cafe"}))
    assert read_directory() == "/srv/cafe"


def test_a_json_array_of_records_reads_the_same():
    assert read_session(build_cursor_lines()) == read_session(*build_cursor_lines())
