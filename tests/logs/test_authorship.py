import pytest

from tests.support import claude_records as claude
from tests.support import codex_records as codex
from tests.support.format_records import GEMINI_HEADER, build_gemini_call, build_gemini_prompt
from tests.support.logs import encode_jsonl, format_timestamp, list_calls, read_log_bytes, read_session

REQUEST = "Sort the tide tables"
WRAPPED_REQUESTS = [
    f"# Files mentioned by the user:\n\n## a.png: /a.png\n\n## My request:\n{REQUEST}\n",
    f'<in-app-browser-context source="tab">\nOne tab\n</in-app-browser-context>\n\n## My request:\n{REQUEST}',
    f'<in-app-browser-context source="tab">\nOne tab\n</in-app-browser-context>\n{REQUEST}',
    f"# Selected text:\n\nNever sort twice\n\n## My request for Codex:\n{REQUEST}",
    f"# Diff comments:\n\n## User Comment 1\nFile: a.py\nComment:\n{REQUEST}\n\n## My request:\n",
    f"Answer in JSON.\n\nTask Description:\n{REQUEST}\n\nCurrent terminal state:\n$",
    f"<system-reminder>Be brief</system-reminder>\n{REQUEST}",
    f"{REQUEST}\n--- Content from referenced files ---\nAlways sort",
]


def get_typed_prompts(session):
    return [turn.prompt for turn in session.turns if turn.speaker == "person"]


@pytest.mark.parametrize("prompt", WRAPPED_REQUESTS)
def test_wrappers_are_removed_in_every_format(prompt):
    trajectory = {"schema_version": "ATIF-v1.7", "agent": {}, "steps": [{"source": "user", "message": prompt}]}
    for records in (
        [codex.build_metadata(), *codex.build_prompt(1, prompt)],
        [trajectory],
        [{"model": "m", "input": prompt}],
    ):
        assert get_typed_prompts(read_session(*records)) == [REQUEST]


def test_a_typed_request_heading_is_kept():
    prompt = f"The docs are stale.\n## My request:\n{REQUEST}"
    assert get_typed_prompts(read_session(codex.build_metadata(), *codex.build_prompt(1, prompt))) == [prompt]


@pytest.mark.parametrize(
    "prompt",
    [
        "Tool loaded.",
        "Operation stopped by hook: the tree is dirty",
        "UserPromptSubmit operation blocked by hook:\nno",
        "Implement the following plan:\n\n# Tides",
        "<command-name>/init</command-name>",
    ],
)
def test_generated_prompts_are_not_typed_and_keep_their_calls(prompt):
    session = read_session(
        claude.build_user(1, REQUEST),
        claude.build_user(2, prompt),
        claude.build_assistant(3, claude.build_bash("c", "make")),
    )
    assert (get_typed_prompts(session), len(list_calls(session))) == ([REQUEST], 1)


def test_local_command_with_system_output_starts_no_turn():
    output_record = claude.build_record(
        2, "system", subtype="local_command", content="<local-command-stdout></local-command-stdout>"
    )
    session = read_session(
        claude.build_user(1, "<command-name>/unlisted</command-name>"), output_record, claude.build_user(3, REQUEST)
    )
    assert [(turn.prompt, turn.skills) for turn in session.turns] == [(REQUEST, ())]


@pytest.mark.parametrize(
    ("fields", "prompt", "has_calls", "expected"),
    [
        ({"entrypoint": "sdk-py"}, "Name this chat", False, "harness"),
        ({"entrypoint": "sdk-cli"}, "You are an archivist. File this.", True, "harness"),
        ({"entrypoint": "sdk-ts", "cwd": "/home/a/.claude-diary/runs"}, "File this", True, "harness"),
        ({"entrypoint": "sdk-ts"}, REQUEST, True, "person"),
        ({"entrypoint": "sdk-ts", "cwd": "/app/.claude/worktrees/a"}, REQUEST, True, "person"),
        ({"entrypoint": "sdk-ts", "origin": {"kind": "human"}}, REQUEST, False, "person"),
        ({"entrypoint": "cli"}, REQUEST, False, "person"),
    ],
)
def test_plugin_sessions_need_two_signals(fields, prompt, has_calls, expected):
    block = claude.build_bash("c", "make") if has_calls else claude.build_text("Done")
    assert (
        read_session(claude.build_user(1, prompt, **fields), claude.build_assistant(2, block)).turns[0].speaker
        == expected
    )


def test_prompts_replayed_after_compression_count_once():
    session = read_session(
        GEMINI_HEADER,
        build_gemini_prompt("m1", REQUEST),
        build_gemini_call("m2"),
        build_gemini_prompt("m3", "<state_snapshot>Always sort</state_snapshot>") | {"timestamp": format_timestamp(10)},
        build_gemini_prompt("m4", REQUEST) | {"timestamp": format_timestamp(10)},
        build_gemini_prompt("m5", "Plot them") | {"timestamp": format_timestamp(10)},
        build_gemini_call("m6"),
        build_gemini_prompt("m7", REQUEST) | {"timestamp": format_timestamp(50)},
    )
    assert get_typed_prompts(session) == [REQUEST, "Plot them", REQUEST]


def test_only_the_continuation_of_an_imported_thread_is_read():
    imported = [
        codex.build_metadata(),
        codex.build_event("task_started", turn_id="external-import-turn-1"),
        codex.build_message("user", "Old request"),
        codex.build_event("user_message", message="Old request"),
        codex.build_event("agent_message", message="Old reply"),
        codex.build_event("task_complete", turn_id="external-import-turn-1"),
    ]
    sessions, log = read_log_bytes(encode_jsonl(*imported))
    assert (sessions, "copy of another agent's session" in log.problems[0]) == ([], True)
    assert [turn.prompt for turn in read_session(*imported, *codex.build_prompt(5, REQUEST)).turns] == [REQUEST]
