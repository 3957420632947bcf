"""Corrupts a valid log of each format. Reading it must give storable sessions or report why it gave none."""

import copy

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphsvc.domain.errors import InvalidInputError
from graphsvc.domain.sessions import Session
from graphsvc.safety import sanitize_session
from tests.support import claude_records as claude
from tests.support import codex_records as codex
from tests.support.format_records import LOG_BUILDERS, build_cursor_lines
from tests.support.logs import encode_jsonl, iter_slots, list_calls, read_log_bytes

LOGS = [
    [
        claude.build_user(1, "go", forkedFrom={"sessionId": "old"}),
        claude.build_assistant(
            2,
            claude.build_bash("a", "ls"),
            claude.build_tool_use("b", "Read", file_path="f"),
            usage={"input_tokens": 1},
        ),
        claude.build_result(3, "a", [claude.build_text("Exit code 1")], True, toolUseResult={"backgroundTaskId": "t"}),
    ],
    [
        codex.build_metadata(git={"repository_url": "git@example.com:a/b"}, parent_thread_id="p"),
        *codex.build_prompt(1, "go"),
        codex.build_call("a", "shell", command=["ls"]),
        codex.build_output("a", codex.format_running(1)),
        codex.build_completed_item("CommandExecution", id="a", command=["ls"], exit_code=1),
        codex.build_script(
            "s", "for (const [a] of [[1]]) text(await tools.write_stdin({session_id: a, chars: `${a}`}))"
        ),
        codex.build_script_output("s", '{"exit_code": 1}'),
    ],
    [
        {
            "id": "s",
            "started_at": "2026-01-01",
            "messages": [
                {"role": "user", "content": [{"type": "text", "text": "go"}]},
                {"role": "assistant", "tool_calls": [{"id": "a", "function": {"name": "bash", "arguments": "{}"}}]},
                {"role": "tool", "tool_call_id": "a", "content": "ok"},
            ],
        }
    ],
    build_cursor_lines(),
    *(build_log() for build_log in LOG_BUILDERS),
]
VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text(max_size=8)
    | st.sampled_from(["\ud83d", "x" * 400]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["type", "text", "id"]), inner),
    max_leaves=3,
)
FUZZ_SETTINGS = settings(max_examples=50)


def count_storable_calls(data):
    """Read `data`, assert that the sessions can be stored unchanged, and return their number of calls."""
    try:
        sessions, log = read_log_bytes(data)
    except InvalidInputError:
        return 0
    assert sessions or log.problems
    assert msgspec.json.decode(msgspec.json.encode(sessions), type=list[Session]) == sessions
    assert [sanitize_session(session) for session in sessions] == sessions
    return sum(len(list_calls(session)) for session in sessions)


@pytest.mark.parametrize("records", LOGS)
def test_replaced_values_give_storable_sessions(records):
    has_calls = []

    @FUZZ_SETTINGS
    @given(st.data())
    def check_replacement(data):
        corrupted = copy.deepcopy(records)
        slots = list(iter_slots(corrupted))
        for _ in range(2):
            container, key = slots[data.draw(st.integers(0, len(slots) - 1))]
            container[key] = data.draw(VALUES)
        has_calls.append(count_storable_calls(encode_jsonl(*corrupted)) > 0)

    check_replacement()
    assert any(has_calls)


@pytest.mark.parametrize("records", LOGS)
def test_replaced_bytes_give_storable_sessions(records):
    data = encode_jsonl(*records)
    has_calls = []

    @FUZZ_SETTINGS
    @given(st.integers(0, len(data)), st.integers(0, 30), st.binary(max_size=4))
    def check_replacement(start, length, replacement):
        has_calls.append(count_storable_calls(data[:start] + replacement + data[start + length :]) > 0)

    check_replacement()
    assert any(has_calls)


@pytest.mark.parametrize("records", LOGS)
def test_empty_ids_give_storable_sessions(records):
    corrupted = copy.deepcopy(records)
    for container, key in iter_slots(corrupted):
        if str(key).endswith(("id", "Id", "ID")):
            container[key] = ""
    count_storable_calls(encode_jsonl(*corrupted))
