import json

import pytest
from msgspec.structs import replace

from graphsvc.domain.ids import compute_content_id
from graphsvc.domain.session_identity import compute_turn_digest
from graphsvc.domain.sessions import Outcome, Speaker
from graphsvc.domain.shells import Shell
from tests.support.codex_records import (
    build_call,
    build_completed_item,
    build_event,
    build_item,
    build_line,
    build_message,
    build_metadata,
    build_output,
    build_prompt,
    build_script,
    build_script_output,
    format_exited,
    format_running,
)
from tests.support.logs import format_timestamp, format_uuid, list_calls, list_prompts, read_log_bytes, read_session

PATCH = "*** Begin Patch\n*** Update File: a.py\n*** Move to: b.py\n@@\n-BODY\n*** Add File: c.py\n+BODY\n*** End Patch"
MAKE_CALL = build_call("a", "exec_command", cmd="make")
HOOK_BLOCK_MESSAGE = "Command blocked by PreToolUse hook: [graphsvc] `make` failed twice"
MAKE_SCRIPT = 'const r = await tools.exec_command({cmd: "make"});'


def read_calls(*lines):
    return list_calls(read_session(build_metadata(), *build_prompt(1, "build it"), *lines))


def read_results(*lines):
    return [(call.command, call.outcome, call.exit_code, call.output) for call in read_calls(*lines)]


def test_a_prompt_and_a_reply_written_twice_count_once():
    git = {"branch": "topic", "repository_url": "https://me:pw@Example.com/team/app.git"}
    session = read_session(
        build_metadata(git=git),
        build_message("developer", "Rules"),
        build_message("user", "<unheard_of>context</unheard_of>"),
        *build_prompt(1, "build it"),
        build_message("user", "<skill>\n<name>release</name>\nSteps</skill>"),
        build_event("agent_message", message="Built."),
        build_message("assistant", "Built."),
        build_line("compacted", {"message": "", "replacement_history": [MAKE_CALL["payload"]]}),
    )
    (turn,) = session.turns
    assert (session.id, session.remote, session.branch) == ("thread", "example.com/team/app", "topic")
    assert (turn.prompt, turn.reply, turn.skills, turn.calls) == ("build it", "Built.", ("release",), ())
    assert turn.id == turn.origin == format_uuid(1)


@pytest.mark.parametrize("is_one_document", [True, False])
def test_legacy_rollout_formats_are_parsed(is_one_document):
    header = {"id": "early", "timestamp": format_timestamp(0), "instructions": None}
    result = json.dumps({"output": "no rule", "metadata": {"exit_code": 2}})
    lines = [
        build_message("user", "# AGENTS.md for /old\n<INSTRUCTIONS>Rules</INSTRUCTIONS>"),
        build_message("user", "<environment_context><cwd>/old</cwd></environment_context>\nbuild it"),
        build_call("a", "shell", command=["bash", "-lc", "make all"]),
        build_output("a", result),
    ]
    items = [line["payload"] for line in lines]
    if is_one_document:
        (session,), _ = read_log_bytes(json.dumps({"session": header, "items": items}, indent=2).encode())
    else:
        session = read_session(header, {"record_type": "state"}, *items)
    (call,) = list_calls(session)
    assert (session.id, session.cwd, list_prompts(session)) == ("early", "/old", ["build it"])
    assert (call.command, call.exit_code, call.output, call.started_at) == ("make all", 2, "no rule", None)


def test_paginated_rollout_takes_outcomes_from_completed_items():
    session = read_session(
        build_metadata(history_mode="paginated", history_base={"thread_id": "other"}),
        build_message("user", "build it"),
        build_completed_item("UserMessage", content=[{"type": "text", "text": "build it"}]),
        build_script("s", MAKE_SCRIPT + "await tools.exec_command({cmd: pick()});"),
        build_completed_item(
            "CommandExecution", id="e2", command=["sh", "-c", "ls"], cwd="file:///app", status="declined"
        ),
        build_completed_item(
            "CommandExecution", id="e1", command=["sh", "-c", "make"], exit_code=2, aggregated_output="no"
        ),
        build_completed_item("CommandExecution", id="e3", command=["sh", "-c", "id"], exit_code=0, source="user_shell"),
        build_script_output("s", "something else"),
        build_completed_item("AgentMessage", content=[{"type": "Text", "text": "It broke."}]),
    )
    results = [(call.command, call.outcome, call.output) for call in list_calls(session)]
    assert results == [("make", Outcome.FAILED, "no"), ("ls", Outcome.REJECTED, "")]
    assert [(turn.prompt, turn.reply) for turn in session.turns] == [("build it", "It broke.")]


def test_subagent_keeps_its_id_and_the_origins_of_copied_turns():
    source = {"subagent": {"thread_spawn": {"parent_thread_id": "parent"}}}
    session = read_session(
        build_metadata("child", source=source),
        build_metadata("parent"),
        *build_prompt(1, "build it"),
        *build_prompt(2, "look at x"),
    )
    assert (session.id, session.parent_id) == ("child", "parent")
    assert [(turn.origin, turn.speaker) for turn in session.turns] == [(format_uuid(n), Speaker.AGENT) for n in (1, 2)]


def test_history_before_the_subagent_start_ordinal_is_skipped():
    lines = [
        build_metadata(forked_from_id="parent", subagent_history_start_ordinal=4),
        *build_prompt(1, "copied"),
        *build_prompt(2, "own"),
    ]
    session = read_session(*({**line, "ordinal": number} for number, line in enumerate(lines)))
    assert (session.parent_id, list_prompts(session)) == ("parent", ["own"])


def test_turn_ids_differ_within_a_turn_and_between_a_threads_files():
    steered = read_session(build_metadata(), *build_prompt(1, "go"), build_event("user_message", 2, message="go"))
    files = [
        read_session(build_metadata(timestamp=format_timestamp(n)), build_event("user_message", n, message="go"))
        for n in (1, 2)
    ]
    assert len({turn.id for session in (steered, *files) for turn in session.turns}) == 4
    assert files[0].turns[0].origin is None


def test_attachments_are_stripped_and_heartbeats_have_harness_speaker():
    attached = "# Files mentioned by the user:\n## a.png\n## My request for Codex:\nuse it"
    session = read_session(
        build_metadata(), *build_prompt(1, attached), *build_prompt(2, "<heartbeat>check</heartbeat>")
    )
    assert session.turns[0].prompt == "use it"
    assert session.turns[1].speaker is Speaker.HARNESS


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (format_exited(0, "Process exited with code 9"), (Outcome.OK, 0, "Process exited with code 9")),
        ("Exit code: 2\nWall time: 1 seconds\nOutput:\nno", (Outcome.FAILED, 2, "no")),
        ("Command: sh -c 'a\nb'\n" + format_exited(1, "no"), (Outcome.FAILED, 1, "no")),
        (format_exited(0, "rejected by user"), (Outcome.OK, 0, "rejected by user")),
        ("exec command rejected by user", (Outcome.REJECTED, None, "")),
        (HOOK_BLOCK_MESSAGE, (Outcome.BLOCKED, None, HOOK_BLOCK_MESSAGE)),
        ("Wall time: 2 seconds\naborted by user", (Outcome.INTERRUPTED, None, "")),
        (format_running(7, "so far"), (Outcome.UNKNOWN, None, "so far")),
    ],
)
def test_the_outcome_comes_from_the_header_alone(text, expected):
    assert read_results(MAKE_CALL, MAKE_CALL, build_output("a", text)) == [("make", *expected)]


def test_polls_are_joined_to_the_command():
    (call,) = read_calls(
        MAKE_CALL,
        build_output("a", format_running(7, "one\n")),
        build_call("b", "write_stdin", session_id=7, chars=""),
        build_output("b", format_exited(1, "two"), 30),
    )
    assert (call.exit_code, call.output, call.ended_at - call.started_at) == (1, "one\ntwo", 30)


@pytest.mark.parametrize(
    ("prompt_text", "typed", "expected_input", "outcome"),
    [("", "\x03", "\x03", Outcome.INTERRUPTED), ("Password: ", "swordfish\n", "REDACTED", Outcome.FAILED)],
)
def test_typed_input_is_a_call(prompt_text, typed, expected_input, outcome):
    stdin_call = build_call("b", "write_stdin", session_id=7, chars=typed)
    command, stdin = read_calls(
        MAKE_CALL, build_output("a", format_running(7, prompt_text)), stdin_call, build_output("b", format_exited(130))
    )
    assert (command.outcome, stdin.arguments["chars"]) == (outcome, expected_input)


def test_an_aborted_turn_interrupts_what_was_running():
    (turn,) = read_session(build_metadata(), *build_prompt(1, "go"), MAKE_CALL, build_event("turn_aborted")).turns
    assert (turn.interrupted, turn.calls[0].outcome) == (True, Outcome.INTERRUPTED)


def test_a_call_is_interrupted_once_and_still_gets_a_late_output():
    first_abort, second_abort = (
        build_event("turn_aborted") | {"timestamp": format_timestamp(second)} for second in (50, 900)
    )
    assert read_calls(MAKE_CALL, first_abort, second_abort) == read_calls(MAKE_CALL, first_abort)
    (call,) = read_calls(MAKE_CALL, first_abort, build_output("a", format_exited(2)))
    assert call.exit_code == 2


@pytest.mark.parametrize(
    "patch_call",
    [
        build_item("custom_tool_call", call_id="a", name="apply_patch", input=PATCH),
        build_call("a", "shell", command=["apply_patch", PATCH]),
        build_call("a", "shell", command=["bash", "-lc", f"apply_patch <<'EOF'\n{PATCH}\nEOF"]),
    ],
)
def test_a_patch_keeps_its_paths_and_no_content(patch_call):
    (call,) = read_calls(patch_call, build_output("a", "apply_patch verification failed: no such lines:\nBODY"))
    assert (call.tool, call.paths, call.outcome) == ("apply_patch", ("a.py", "b.py", "c.py"), Outcome.FAILED)
    assert "BODY" not in repr(call)


def test_mcp_failure_is_read_from_its_event():
    lookup = build_item("function_call", call_id="a", namespace="mcp__crm__", name="find", arguments="{}")
    (call,) = read_calls(
        lookup, build_event("mcp_tool_call_end", call_id="a", result={"Err": "down"}), build_output("a", "x")
    )
    assert (call.tool, call.outcome, call.output) == ("mcp__crm__find", Outcome.FAILED, "down")


def test_usage_counts_once_whichever_records_hold_it():
    usage = {"input_tokens": 100, "cached_input_tokens": 90, "output_tokens": 5}
    count = build_event("token_count", info={"last_token_usage": usage, "total_token_usage": usage})
    records = [build_line("token_usage_record", {"response_id": name, "usage": usage}) for name in "aab"]
    (turn,) = read_session(
        build_metadata(),
        *build_prompt(1, "go"),
        MAKE_CALL,
        count,
        count,
        build_event("token_count", info=None),
        *records,
    ).turns
    assert (turn.tokens, turn.calls[0].tokens) == (30, 15)


@pytest.mark.parametrize(
    ("print_code", "blocks", "expected"),
    [
        ("text(r.output)", ['{"exit_code": 1}'], (Outcome.UNKNOWN, None, '{"exit_code": 1}')),
        ("text(r)", ['{"chunk_id":"1","exit_code":2,"output":"no"}'], (Outcome.FAILED, 2, "no")),
        ("text(r)", ['{"chunk_id":"1","exit_code":0,"output":"a\\n\\…cut…b"}'], (Outcome.OK, 0, "a\n\\…cut…b")),
        ("text(r.output); text(`EXIT=${r.exit_code}`)", ["no", "EXIT=2"], (Outcome.FAILED, 2, "no")),
    ],
)
def test_a_scripts_result_is_recovered_from_what_it_printed(print_code, blocks, expected):
    assert read_results(build_script("s", MAKE_SCRIPT + print_code), build_script_output("s", *blocks)) == [
        ("make", *expected)
    ]


def test_a_script_is_followed_through_waits_and_polls():
    assert read_results(
        build_script("s", MAKE_SCRIPT + "text(r.output); text(`SESSION_ID=${r.session_id}`)"),
        build_script_output("s", state="running with cell ID 4"),
        build_call("w", "wait", cell_id="4"),
        build_script_output("w", "one\n", "SESSION_ID=7"),
        build_script("p", 'text(await tools.write_stdin({session_id: 7, chars: ""}))'),
        build_script_output("p", '{"exit_code":1,"output":"two"}'),
    ) == [("make", Outcome.FAILED, 1, "one\ntwo")]


@pytest.mark.parametrize(("blocks", "outputs"), [(["A", "B"], ["A", "B"]), (["A and B"], ["", ""])])
def test_script_output_is_assigned_only_when_unambiguous(blocks, outputs):
    source = 'for (const cmd of ["a", "b"]) { text((await tools.exec_command({cmd})).output) }'
    calls = read_calls(build_script("s", source), build_script_output("s", *blocks))
    assert [(call.id, call.command) for call in calls] == [("s#1", "a"), ("s#2", "b")]
    assert [call.output for call in calls] == outputs


def test_script_error_fails_only_the_call_that_threw():
    source = f"await tools.apply_patch({json.dumps(PATCH)}); {MAKE_SCRIPT}"
    calls = read_calls(
        build_script("s", source), build_script_output("s", "Script error:\napply_patch failed: no", state="failed")
    )
    assert [call.outcome for call in calls] == [Outcome.FAILED, Outcome.UNKNOWN]


def test_the_shell_is_read_from_argv_or_the_environment_and_does_not_change_the_digest():
    (turn,) = read_session(
        build_metadata(),
        build_message("user", "<environment_context><shell>powershell</shell></environment_context>"),
        *build_prompt(1, "build it"),
        build_call("a", "shell_command", command="make"),
        build_call("b", "shell", command=["C:\\Windows\\cmd.exe", "/c", "make"]),
        build_call("c", "shell", command=["bash", "-lc", "make"]),
    ).turns
    assert [call.shell for call in turn.calls] == [Shell.POWERSHELL, Shell.CMD, Shell.POSIX]
    stored_turn = replace(turn, calls=tuple(replace(call, shell=None) for call in turn.calls))
    assert compute_turn_digest(turn) == compute_content_id(stored_turn)
