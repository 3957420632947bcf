import pytest

from graphsvc.domain.sessions import MAX_COUNT, Outcome, Speaker
from graphsvc.logs.claude.queue import MAX_WAITING_PROMPTS
from tests.support.claude_records import (
    build_assistant,
    build_bash,
    build_record,
    build_result,
    build_text,
    build_tool_use,
    build_user,
)
from tests.support.logs import (
    encode_jsonl,
    format_timestamp,
    format_uuid,
    list_calls,
    list_prompts,
    read_log_bytes,
    read_session,
)

PROMPT_RECORD = build_user(1, "ship it")
REJECTION = "The user doesn't want to proceed with this tool use."


def read_completed_call(block, *output, **fields):
    (call,) = list_calls(
        read_session(PROMPT_RECORD, build_assistant(2, block), build_result(3, block["id"], *output, **fields))
    )
    return call


def test_a_turn_holds_its_prompt_calls_reply_and_times():
    session = read_session(
        {"type": "mode", "mode": "plan"},
        build_user(1, "ship it", gitBranch="topic"),
        build_assistant(2, {"type": "thinking", "thinking": "private"}, build_bash("a", "make", description="Build")),
        build_result(5, "a", "Exit code 2\n\x1b[31mno rule\x1b[0m", True),
        build_assistant(6, build_text("Shall I add one?")),
    )
    (turn,) = session.turns
    (call,) = turn.calls
    assert (session.id, session.cwd, session.branch, session.model) == ("main", "/app", "topic", "big")
    assert (turn.prompt, turn.reply, turn.origin, session.native_ids) == (
        "ship it",
        "Shall I add one?",
        format_uuid(1),
        True,
    )
    assert (call.command, call.outcome, call.exit_code, call.output) == ("make", Outcome.FAILED, 2, "no rule")
    assert (call.ended_at - call.started_at, turn.ended_at - turn.started_at) == (3, 5)
    assert "private" not in repr(session)


def test_a_streamed_response_gives_each_call_once_and_its_largest_usage():
    usage = {"input_tokens": 10, "cache_creation_input_tokens": 20, "cache_read_input_tokens": 999}
    session = read_session(
        PROMPT_RECORD,
        build_assistant(2, build_bash("a", "ls"), message_id="m", usage={**usage, "output_tokens": 1}),
        build_result(3, "a", "x"),
        build_assistant(
            4, build_bash("a", "ls"), build_bash("b", "pwd"), message_id="m", usage={**usage, "output_tokens": 30}
        ),
    )
    assert [(call.command, call.tokens) for call in list_calls(session)] == [("ls", 30), ("pwd", 30)]
    assert session.turns[0].tokens == 60


def test_replayed_records_count_once():
    history = [PROMPT_RECORD, build_assistant(2, build_bash("a", "ls")), build_result(3, "a", "x")]
    assert read_session(*history, *history) == read_session(*history)


def test_a_reused_call_id_with_other_input_is_another_call():
    session = read_session(
        PROMPT_RECORD,
        build_assistant(2, build_bash("a", "ls")),
        build_assistant(3, build_bash("a", "pwd")),
        build_result(4, "a", "/"),
    )
    assert [(call.id, call.output) for call in list_calls(session)] == [("a", ""), ("a/2", "/")]


def test_a_result_may_come_before_its_call():
    (call,) = list_calls(
        read_session(PROMPT_RECORD, build_result(3, "a", "done"), build_assistant(2, build_bash("a", "ls")))
    )
    assert (call.outcome, call.output) == (Outcome.OK, "done")


def test_a_fork_names_its_parent_and_the_original_prompt():
    session = read_session(build_user(7, "ship it", forkedFrom={"sessionId": "old", "messageUuid": format_uuid(1)}))
    assert (session.parent_id, session.turns[0].id, session.turns[0].origin) == ("old", format_uuid(7), format_uuid(1))


def test_short_id_is_not_used_as_origin():
    assert read_session({**PROMPT_RECORD, "uuid": "u1"}).turns[0].origin is None


@pytest.mark.parametrize(("fields", "name"), [({"agentId": "x7"}, "a.jsonl"), ({}, "C:\\logs\\agent-x7.jsonl")])
def test_a_subagent_is_a_session_under_its_parent(fields, name):
    session = read_session(build_user(1, "find it", isSidechain=True, **fields), name=name)
    assert (session.id, session.parent_id, session.turns[0].speaker) == ("main/x7", "main", Speaker.AGENT)


def test_inline_sidechains_are_separate_sessions():
    sessions, log = read_log_bytes(
        encode_jsonl(
            PROMPT_RECORD,
            build_user(2, "first", isSidechain=True),
            build_user(3, "second", isSidechain=True),
            build_assistant(4, build_bash("a", "ls"), isSidechain=True, parentUuid=format_uuid(2)),
            build_record(5, "progress", data={"message": build_assistant(4, build_bash("a", "ls"))}),
        )
    )
    actual = [(list_prompts(session), len(list_calls(session))) for session in sessions]
    assert actual == [(["ship it"], 0), (["first"], 1), (["second"], 0)]
    assert log.ignored_records == {"progress": 1}


def test_file_order_overrides_parent_ids_and_timestamps():
    session = read_session(
        build_user(9, "one", parentUuid=format_uuid(4)), build_user(4, "two", parentUuid=format_uuid(9))
    )
    assert list_prompts(session) == ["one", "two"]
    assert session.turns[0].started_at == session.turns[1].started_at


@pytest.mark.parametrize(
    "harness_record",
    [
        build_user(2, "Base directory for this skill: /skills/x", isMeta=True),
        build_user(2, "Summary", isCompactSummary=True),
        build_user(2, "Carry on", origin={"kind": "auto-continuation"}),
        build_user(2, "Carry on", promptSource="system"),
        build_user(2, "<task-notification><status>completed</status></task-notification>"),
        build_user(2, "<bash-input>git status</bash-input>"),
        build_user(2, "<bash-stdout>clean</bash-stdout>"),
        build_user(2, "<goal>Keep going</goal>"),
        build_user(2, "Stop hook feedback:\nrun lint"),
        build_user(2, "<system-reminder>Be brief</system-reminder>"),
        build_record(
            2, "attachment", attachment={"type": "queued_command", "prompt": "x", "commandMode": "task-notification"}
        ),
    ],
)
def test_harness_text_starts_no_turn(harness_record):
    session = read_session(PROMPT_RECORD, harness_record, build_assistant(3, build_bash("a", "ls")))
    assert (list_prompts(session), len(list_calls(session))) == (["ship it"], 1)


def test_calls_before_any_prompt_get_a_harness_turn():
    (turn,) = read_session(
        build_user(1, "Summary", isCompactSummary=True), build_assistant(2, build_bash("a", "ls"))
    ).turns
    assert (turn.speaker, turn.prompt, turn.origin) == (Speaker.HARNESS, "", None)


def test_approved_plan_has_agent_speaker():
    assert read_session(build_user(1, "Implement: add it", planContent="add it")).turns[0].speaker is Speaker.AGENT


def test_injected_elements_are_stripped_but_a_mention_of_one_is_not():
    prompt = "<system-reminder>a</system-reminder><ide_selection>b</ide_selection>\nwhat is <ide_selection> for?"
    assert list_prompts(read_session(build_user(1, prompt))) == ["what is <ide_selection> for?"]


def test_a_slash_command_is_its_name_and_arguments():
    prompt = "<command-message>fix</command-message>\n<command-name>/fix</command-name><command-args>42</command-args>"
    (turn,) = read_session(build_user(1, prompt), build_assistant(2, build_tool_use("a", "Skill", skill="lint"))).turns
    assert (turn.prompt, turn.skills) == ("/fix 42", ("fix", "lint"))


@pytest.mark.parametrize(
    ("arguments", "after", "prompts"),
    [
        ("", [build_assistant(4, build_text("More."))], ["ship it"]),
        ("big", [], ["ship it"]),
        ("go green", [build_assistant(4, build_text("On it."))], ["ship it", "/local go green"]),
    ],
)
def test_local_command_starts_no_turn(arguments, after, prompts):
    command = build_user(2, f"<command-name>/local</command-name><command-args>{arguments}</command-args>")
    output = build_user(3, "<local-command-stdout>ok</local-command-stdout>")
    assert list_prompts(read_session(PROMPT_RECORD, command, output, *after)) == prompts


def test_a_prompt_typed_during_a_turn_counts_once():
    queued = {"type": "attachment", "attachment": {"type": "queued_command", "prompt": "and tag it"}}
    assert list_prompts(read_session(PROMPT_RECORD, queued, queued)) == ["ship it", "and tag it"]


def build_queue_operation(second, operation, content=None):
    return {
        "type": "queue-operation",
        "operation": operation,
        "timestamp": format_timestamp(second),
        "content": content,
    }


def test_queued_prompt_starts_a_turn_at_delivery():
    typed = [build_queue_operation(2, "enqueue", "and tag it"), build_queue_operation(5, "remove")]
    work = [
        build_assistant(3, build_bash("a", "make")),
        build_result(4, "a", ""),
        build_assistant(6, build_bash("b", "git tag 1")),
    ]
    session = read_session(PROMPT_RECORD, *typed, *work, *typed, build_assistant(7, build_text("Done")))
    commands = [(turn.prompt, [call.command for call in turn.calls]) for turn in session.turns]
    assert commands == [("ship it", ["make"]), ("and tag it", ["git tag 1"])]


def test_queued_prompts_past_the_limit_do_not_wait_and_are_not_lost():
    texts = [f"fix issue {number}." for number in range(MAX_WAITING_PROMPTS + 2)]
    operations = [build_queue_operation(2, "enqueue", text) for text in texts]
    operations += [build_queue_operation(5, "remove")] * len(texts)
    records = [PROMPT_RECORD, *operations, build_assistant(3, build_text("Started"))]
    assert list_prompts(read_session(*records)) == ["ship it", *texts[:2]]
    assert list_prompts(read_session(*records, build_assistant(6, build_text("Done")))) == ["ship it", *texts]


@pytest.mark.parametrize(
    ("content", "after", "count"),
    [
        (
            "tag it",
            [
                build_queue_operation(3, "remove"),
                build_record(4, "attachment", attachment={"type": "queued_command", "prompt": "tag it"}),
            ],
            1,
        ),
        ("tag it", [build_queue_operation(3, "dequeue"), build_user(4, "tag it")], 1),
        ("tag it", [build_queue_operation(3, "popAll", "tag it"), build_queue_operation(4, "remove")], 0),
        ("tag it", [], 0),
        ('{"task_id": "b1"}', [build_queue_operation(3, "remove")], 0),
    ],
    ids=["also attached", "sent after the turn", "withdrawn", "never sent", "a notice"],
)
def test_queue_adds_no_duplicate_or_undelivered_prompt(content, after, count):
    session = read_session(
        PROMPT_RECORD, build_queue_operation(2, "enqueue", content), *after, build_assistant(5, build_text("Done"))
    )
    assert list_prompts(session) == ["ship it", *[content] * count]


@pytest.mark.parametrize(
    ("content", "fields", "outcome"),
    [
        (REJECTION, {}, Outcome.REJECTED),
        ("No.", {"toolDenialKind": "user-rejected"}, Outcome.REJECTED),
        ("No.", {"toolDenialKind": "permission-rule"}, Outcome.BLOCKED),
        ("This command requires approval", {}, Outcome.BLOCKED),
        ("PreToolUse:Bash hook error: [graphsvc] `make` failed twice", {}, Outcome.BLOCKED),
        ("<tool_use_error>Sibling tool call errored</tool_use_error>", {}, Outcome.INTERRUPTED),
        ("<tool_use_error>Cancelled: parallel tool call Bash(x) errored</tool_use_error>", {}, Outcome.INTERRUPTED),
        ("Exit code 137\n[Request interrupted by user for tool use]", {}, Outcome.INTERRUPTED),
        (f"Exit code 1\n{REJECTION}", {}, Outcome.FAILED),
    ],
)
def test_an_error_flag_is_not_always_a_failure(content, fields, outcome):
    assert read_completed_call(build_bash("a", "make"), content, True, **fields).outcome is outcome


def test_a_rejection_keeps_only_what_the_person_typed():
    call = read_completed_call(
        build_bash("a", "make"), f"{REJECTION} the user said:\nuse ninja\n\nNote: stock advice", True
    )
    assert (call.feedback, call.output) == ("use ninja", "")


def test_status_text_in_successful_output_is_ignored():
    call = read_completed_call(build_bash("a", "cat notes"), f"Exit code 1\n{REJECTION}")
    assert (call.outcome, call.exit_code) == (Outcome.OK, None)


def test_an_interruption_marks_the_turn_and_an_unanswered_call_is_unknown():
    (turn,) = read_session(
        PROMPT_RECORD,
        build_assistant(2, build_bash("a", "make")),
        build_user(3, [build_text("[Request interrupted by user]")]),
    ).turns
    assert (turn.interrupted, turn.calls[0].outcome) == (True, Outcome.UNKNOWN)


@pytest.mark.parametrize(
    ("final_records", "expected"),
    [
        ([], (Outcome.UNKNOWN, None, "")),
        (
            [
                build_assistant(8, build_tool_use("p", "TaskOutput", task_id="t1")),
                build_result(9, "p", "<status>failed</status><exit_code>3</exit_code><output>\nboom\n</output>"),
            ],
            (Outcome.FAILED, 3, "boom"),
        ),
        (
            [
                build_user(
                    9,
                    "<task-notification><tool-use-id>a</tool-use-id><status>completed</status>"
                    "<summary>Done (exit code 0)</summary></task-notification>",
                )
            ],
            (Outcome.OK, 0, ""),
        ),
    ],
)
def test_background_result_is_recorded_on_the_starting_call(final_records, expected):
    started = build_result(3, "a", "Running with ID: t1", toolUseResult={"backgroundTaskId": "t1"})
    (call,) = list_calls(
        read_session(PROMPT_RECORD, build_assistant(2, build_bash("a", "make")), started, *final_records)
    )
    assert (call.outcome, call.exit_code, call.output) == expected
    assert call.ended_at - call.started_at == (7 if final_records else 1)


def test_file_contents_and_images_are_not_kept():
    session = read_session(
        PROMPT_RECORD,
        build_assistant(
            2,
            build_tool_use("a", "Read", file_path="/a", limit=5),
            build_tool_use("b", "Edit", file_path="/b", old_string="BODY"),
        ),
        build_result(3, "a", [build_text("BODY"), {"type": "image", "source": {"data": "BODY"}}]),
        build_result(4, "b", "<tool_use_error>Not found.\nString: BODY</tool_use_error>", True),
    )
    actual = [(call.paths, call.arguments, call.output) for call in list_calls(session)]
    assert actual == [(("/a",), {"limit": 5}, ""), (("/b",), {}, "Not found.")]


def test_persisted_output_keeps_its_preview():
    persisted = "<persisted-output>\nToo large. Saved to: /x\n\nPreview (first 2KB):\nline one\n</persisted-output>"
    assert read_completed_call(build_bash("a", "make"), persisted).output == "line one"


def test_session_cwd_comes_from_the_first_record():
    session = read_session(
        PROMPT_RECORD, build_assistant(2, build_bash("a", "ls"), cwd="/app/web"), name="projects/-srv-other/x.jsonl"
    )
    assert (session.id, session.cwd, list_calls(session)[0].cwd) == ("main", "/app", "/app/web")


def test_hook_context_marks_the_session_and_is_not_kept():
    context = build_record(2, "attachment", attachment={"type": "hook_additional_context", "content": ["WARNING"]})
    session = read_session(PROMPT_RECORD, context)
    assert session.advised
    assert "WARNING" not in repr(session)


def test_an_api_error_is_not_a_reply():
    assert (
        read_session(PROMPT_RECORD, build_assistant(2, build_text("Overloaded"), isApiErrorMessage=True)).turns[0].reply
        == ""
    )


def test_earlier_turns_are_unchanged_as_the_file_grows():
    history = [
        build_assistant(1, build_bash("a", "ls")),
        build_user(2, "one"),
        build_assistant(3, build_text("Done.")),
        build_user(4, "two"),
    ]
    assert read_session(*history[:3]).turns == read_session(*history).turns[:2]


@pytest.mark.parametrize(("count", "tokens"), [(-1, 0), ("n/a", 0), ("3", 6), (3.0, 6), (10**30, MAX_COUNT)])
def test_invalid_token_count_keeps_the_call(count, tokens):
    usage = {"input_tokens": count, "output_tokens": count}
    (call,) = list_calls(read_session(PROMPT_RECORD, build_assistant(2, build_bash("a", "make"), usage=usage)))
    assert (call.command, call.tokens) == ("make", tokens)


def test_concatenated_records_are_both_read():
    sessions, log = read_log_bytes(
        encode_jsonl(PROMPT_RECORD)
        + encode_jsonl(build_user(2, "tag it")).strip()
        + encode_jsonl(build_user(3, "push it"))
    )
    assert (list_prompts(sessions[0]), log.broken_lines) == (["ship it", "tag it", "push it"], 0)


def test_the_commands_of_an_instruction_file_are_kept_without_its_headings():
    read_call = build_tool_use("a", "Read", file_path="/app/AGENTS.md")
    session = read_session(
        PROMPT_RECORD,
        build_assistant(2, read_call),
        build_result(3, "a", "1\t# Zebra\n2\tRun `python tools/sync.py` first."),
    )
    assert [(instructions.path, instructions.commands) for instructions in session.turns[0].instructions] == [
        ("/app/AGENTS.md", ("python tools/sync.py",))
    ]
    assert "Zebra" not in repr(session)
