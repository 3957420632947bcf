from hashlib import sha256

import pytest

from tests.support.format_records import GEMINI_HEADER, build_gemini_call, build_gemini_lines, build_gemini_prompt
from tests.support.logs import encode_jsonl, list_calls, list_prompts, read_log_file, read_session


def test_changes_replace_messages_and_lose_no_call():
    session = read_session(
        GEMINI_HEADER,
        build_gemini_prompt("m1", "First"),
        build_gemini_call("m2", "executing"),
        build_gemini_call("m2", output="Output: fine"),
        {"$set": {"messages": [{"id": "m2", "type": "gemini", "content": "Ran it"}]}},
        {"$rewindTo": "m1"},
        build_gemini_prompt("m3", "Second"),
    )
    assert list_prompts(session) == ["First", "Second"]
    assert [(call.outcome, call.output) for call in list_calls(session)] == [("ok", "fine")]


def test_client_messages_are_not_prompts():
    texts = ["<session_context>x", "/model", "Please continue.", "/srv/a.py is slow<hook_context>x</hook_context>"]
    session = read_session(GEMINI_HEADER, *(build_gemini_prompt(f"m{n}", text) for n, text in enumerate(texts)))
    assert (list_prompts(session), session.advised) == (["/srv/a.py is slow"], True)


@pytest.mark.parametrize(
    ("status", "text", "outcome"),
    [
        ("success", "Output: Exit Code: 3\ndone", "ok"),
        (
            "success",
            "Command: make\nDirectory: (root)\nOutput: x\nError: (none)\nExit Code: 1\nSignal: (none)",
            "failed",
        ),
        ("success", "Output: x\nExit Code: (none)\nSignal: 15", "interrupted"),
        ("cancelled", "[Operation Cancelled] Reason: User denied execution.", "rejected"),
        ("cancelled", "[Operation Cancelled] Reason: Operation cancelled", "interrupted"),
        ("error", "Tool execution denied by policy.", "blocked"),
    ],
)
def test_outcome_follows_status_and_output(status, text, outcome):
    assert list_calls(read_session(GEMINI_HEADER, build_gemini_call("m1", status, output=text)))[0].outcome == outcome


def test_subagent_path_gives_its_parent_and_cwd(tmp_path):
    log = tmp_path / "chats" / "parent" / "g1.jsonl"
    log.parent.mkdir(parents=True)
    log.write_bytes(encode_jsonl(GEMINI_HEADER | {"kind": "subagent"}, *build_gemini_lines()[1:]))
    (tmp_path / ".project_root").write_text("/srv/cafe\n")
    (session,), _ = read_log_file(log)
    assert (session.parent_id, session.cwd, session.turns[0].speaker) == ("parent", "/srv/cafe", "agent")


def test_project_hash_selects_cwd_from_a_file_path():
    call = {"id": "c", "name": "read_file", "args": {"file_path": "/srv/cafe/src/menu.py"}}
    header = GEMINI_HEADER | {"projectHash": sha256(b"/srv/cafe").hexdigest()}
    assert read_session(header, {"id": "m", "type": "gemini", "toolCalls": [call]}).cwd == "/srv/cafe"
