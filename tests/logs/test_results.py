"""Each call gets its own result, and a call that never ran is not a failure."""

import json

import msgspec
import pytest

from graphsvc.api.hooks.events import DIALECTS, EVENT_DECODER
from tests.support import claude_records as claude
from tests.support.format_records import GEMINI_HEADER, build_gemini_call
from tests.support.logs import list_calls, read_session

REMOTE_FAILURE = '<untrusted_context source="shell_remote">\nOutput: refused\nExit Code: 7\n</untrusted_context>'


def read_atif_step(tool, arguments, results):
    calls = [
        {"tool_call_id": f"c{index}", "function_name": tool, "arguments": tool_input}
        for index, tool_input in enumerate(arguments)
    ]
    step = {
        "source": "agent",
        "tool_calls": calls,
        "observation": {"results": [{"content": result} for result in results]},
    }
    return list_calls(read_session({"schema_version": "ATIF-v1.7", "agent": {}, "steps": [step]}))


def test_a_terminal_screen_is_split_at_echoed_commands():
    screen = "New Terminal Output:\nme@box:/app# make\nbuilt\nme@box:/app# ./tides\nno data\nme@box:/app# "
    calls = read_atif_step("bash_command", [{"keystrokes": keys} for keys in ("make\n", "./tides\n", "C-c")], [screen])
    assert [(call.command, call.output) for call in calls] == [("make", "built"), ("./tides", "no data"), (None, "")]


def test_unsplit_output_goes_to_the_program_that_it_names():
    calls = read_atif_step("bash", [{"command": "tox"}, {"command": "ls"}], ["sh: tox: not found"])
    assert [call.output for call in calls] == ["sh: tox: not found", ""]


def test_atif_results_without_ids_are_matched_by_order():
    calls = read_atif_step("lookup", [{"port": 1}, {"port": 2}], ["Error: closed", "open"])
    assert [call.outcome for call in calls] == ["failed", "ok"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("big is temporarily unavailable (timed out), so auto mode cannot determine the safety of Bash.", "blocked"),
        ("Tool permission request failed: Error: Stream closed", "blocked"),
        ("Exit code 1\nauto mode cannot determine the safety of Bash", "failed"),
    ],
)
def test_a_failed_permission_check_is_not_a_failed_command(text, expected):
    session = read_session(
        claude.build_assistant(1, claude.build_bash("c", "make")), claude.build_result(2, "c", text, is_error=True)
    )
    assert list_calls(session)[0].outcome == expected


def test_monitor_starts_a_background_command():
    started = claude.build_assistant(1, claude.build_tool_use("c", "Monitor", command="tail -F tides.log"))
    (call,) = list_calls(read_session(started, claude.build_result(2, "c", "Monitor started (task b1)")))
    assert (call.command, call.outcome) == ("tail -F tides.log", "unknown")


@pytest.mark.parametrize("has_ids", [True, False])
def test_gemini_parallel_calls_get_their_own_responses(has_ids):
    outputs = {"a": "Output: fine", "b": "Output: bad\nExit Code: 4"}
    parts = [
        {"functionResponse": {"id": call_id if has_ids else None, "response": {"output": output}}}
        for call_id, output in outputs.items()
    ]
    shell = {"name": "run_shell_command", "args": {"command": "make"}, "status": "success", "result": parts}
    message = {"id": "m", "type": "gemini", "toolCalls": [shell | {"id": call_id} for call_id in outputs]}
    assert [call.exit_code for call in list_calls(read_session(GEMINI_HEADER, message))] == [0, 4]


def test_a_gemini_history_sync_does_not_mask_a_result():
    masked = {"$set": {"messages": [build_gemini_call("m", output="(masked)")]}}
    (call,) = list_calls(read_session(GEMINI_HEADER, build_gemini_call("m", output=REMOTE_FAILURE), masked))
    assert (call.exit_code, call.output) == (7, "refused")


def test_the_gemini_hook_reads_a_wrapper_with_attributes():
    event = {"hook_event_name": "AfterTool", "session_id": "s", "tool_response": {"llmContent": REMOTE_FAILURE}}
    assert DIALECTS["gemini"].parse_result(EVENT_DECODER.decode(json.dumps(event))) == ("refused", True)


def test_responses_items_are_joined_to_their_calls():
    items = [
        {"type": "apply_patch_call", "call_id": "p", "operation": {"path": "tides.py", "diff": "+BODY"}},
        {"type": "local_shell_call", "call_id": "l", "action": {"command": ["tox"]}},
        {"type": "web_search_call", "id": "w", "status": "completed", "action": {"query": "tides"}},
        {"type": "apply_patch_call_output", "call_id": "p", "status": "failed", "output": "stale"},
        {"type": "local_shell_call_output", "id": "l", "output": "Exit code: 3\nOutput:\nred"},
    ]
    session = read_session({"model": "m", "input": items})
    assert [(call.tool, call.paths, call.outcome) for call in list_calls(session)] == [
        ("apply_patch", ("tides.py",), "failed"),
        ("shell", (), "failed"),
        ("web_search", (), "ok"),
    ]
    assert b"BODY" not in msgspec.json.encode(session)


def read_flat_export(tool, state):
    part = {"type": "tool", "id": "c", "name": tool, "state": state, "time": {"completed": 1_780_000_005_000}}
    messages = [
        {"id": "m1", "type": "user", "text": "Plot the tides", "skills": [{"id": "plots"}]},
        {"id": "m2", "type": "assistant", "model": {"id": "big"}, "content": [part]},
    ]
    return read_session({"info": {"id": "s", "location": {"directory": "/app"}}, "messages": messages})


@pytest.mark.parametrize(
    ("error_type", "message", "outcome", "feedback"),
    [
        ("aborted", "The user declined this tool call", "rejected", ""),
        ("aborted", "Tool execution interrupted", "interrupted", ""),
        ("permission.rejected", "ask me first", "rejected", "ask me first"),
        ("permission.rejected", "Permission denied: shell", "blocked", ""),
        ("unknown", "No shell", "failed", ""),
    ],
)
def test_opencode_2_error_types_set_the_outcome(error_type, message, outcome, feedback):
    state = {"status": "error", "input": {"command": "make"}, "error": {"type": error_type, "message": message}}
    (call,) = list_calls(read_flat_export("shell", state))
    assert (call.outcome, call.feedback, call.ended_at) == (outcome, feedback, 1_780_000_005)


def test_opencode_2_patches_and_skills_are_parsed():
    patch = {"patchText": "*** Begin Patch\n*** Add File: tides.py\n+BODY\n*** End Patch"}
    (call,) = list_calls(read_flat_export("patch", {"status": "completed", "input": patch}))
    assert (call.paths, call.arguments) == (("tides.py",), {})
    session = read_flat_export("skill", {"status": "completed", "input": {"id": "charts"}})
    assert (session.cwd, session.turns[0].skills) == ("/app", ("plots", "charts"))
