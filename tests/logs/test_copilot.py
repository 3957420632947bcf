import pytest

from tests.support.format_records import (
    PROMPT,
    build_copilot_call,
    build_copilot_event,
    build_copilot_events,
    build_copilot_result,
    build_copilot_start,
)
from tests.support.logs import encode_jsonl, list_calls, list_prompts, read_log_bytes, read_log_file, read_session

OPENING = build_copilot_events()[:2]
BASH_CALL = build_copilot_call(2, "t1", "bash", {"command": "make"})


def build_shutdown(second, request_count, input_count):
    usage = {"inputTokens": input_count, "cacheReadTokens": input_count // 2, "outputTokens": 10 * request_count}
    metrics = {"gpt-5": {"requests": {"count": request_count}, "usage": usage}}
    return build_copilot_event(second, "session.shutdown", modelMetrics=metrics)


def sum_usage(session):
    requests = [request for turn in session.turns for request in turn.requests]
    names = ("input_tokens", "cache_read_tokens", "output_tokens")
    return tuple(sum(getattr(request, name) for request in requests) for name in names)


def test_the_start_event_gives_the_location_and_a_change_moves_later_calls():
    start = build_copilot_start(branch="main", repository="Acme/cafe", repositoryHost="github.com")
    change = build_copilot_event(9, "session.context_changed", cwd="/srv/bar")
    session = read_session(start, OPENING[1], change, BASH_CALL)
    assert (session.id, session.agent, session.branch) == ("c1", "copilot-cli", "main")
    assert (session.remote, session.cwd, list_calls(session)[0].cwd) == (
        "github.com/acme/cafe",
        "/srv/cafe",
        "/srv/bar",
    )


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        ({"content": "no\n<exited with exit code 1>"}, ("failed", 1, "no")),
        ({"content": "<exited with exit code 1>\n<shellId: 3 completed with exit code 0>"}, ("ok", 0)),
        ({"content": "done", "shellExecution": {"exitCode": 4}}, ("failed", 4, "done")),
        ({"content": "<command started in background with shellId: 3>"}, ("unknown", None, "")),
        ({"success": False, "error": {"message": "rule", "code": "denied"}}, ("blocked", None, "rule")),
        ({"success": False, "error": {"message": "Denied by preToolUse hook: no"}}, ("blocked", None)),
        ({"success": False, "error": {"message": "spawn failed", "code": "failure"}}, ("failed", None)),
        ({"success": False, "error": {"message": "The user rejected this tool call."}}, ("rejected", None, "")),
    ],
)
def test_results_set_the_outcome(data, expected):
    (call,) = list_calls(read_session(*OPENING, BASH_CALL, build_copilot_result(3, "t1", **{"content": ""} | data)))
    assert (call.outcome, call.exit_code, call.output)[: len(expected)] == expected


def test_a_rejection_keeps_the_feedback():
    answer = {"kind": "denied-interactively-by-user", "feedback": "Use just"}
    permission = build_copilot_event(3, "permission.completed", toolCallId="t1", result=answer)
    result = build_copilot_result(4, "t1", "", success=False, error={"message": "Not run"})
    (call,) = list_calls(read_session(*OPENING, BASH_CALL, permission, result))
    assert (call.outcome, call.feedback) == ("rejected", "Use just")


@pytest.mark.parametrize(
    ("tool", "content", "expected"),
    [
        ("read_bash", "no rule\n<shellId: 7 completed with exit code 2>", ("failed", 2, "no rule", 7)),
        ("stop_bash", "<command with id: 7 stopped>", ("interrupted", None, "building", 7)),
        ("write_bash", "<command with shellId: 7 is still running>", ("failed", 5, "building", 8)),
    ],
)
def test_a_background_command_gets_its_outcome_from_the_first_report(tool, content, expected):
    call, poll = list_calls(
        read_session(
            *OPENING,
            BASH_CALL,
            build_copilot_result(3, "t1", "building\n<command with shellId: 7 is still running after 30 seconds.>"),
            build_copilot_call(8, "t2", tool, {"shellId": "7", "input": "y"}),
            build_copilot_result(9, "t2", content),
            build_copilot_event(10, "system.notification", kind={"shellId": "7", "exitCode": 5}),
        )
    )
    assert (call.outcome, call.exit_code, call.output, call.ended_at - call.started_at) == expected
    assert poll.command is None


def test_injected_messages_replays_and_the_users_shell_lines_add_nothing():
    session = read_session(
        *OPENING,
        OPENING[1],
        build_copilot_event(2, "user.message", content="Body of a skill", source="skill-ship"),
        build_copilot_event(3, "user.message", content="Keep going", isAutopilotContinuation=True),
        build_copilot_event(4, "user.message", content="From an earlier file") | {"checkpoint": True},
        build_copilot_event(5, "tool.user_requested", toolCallId="u1", toolName="bash"),
        build_copilot_event(6, "tool.execution_start", toolCallId="u1", toolName="bash", arguments={"command": "ls"}),
        build_copilot_event(7, "skill.invoked", name="ship", path="/s/ship/SKILL.md", content="Run `make ship`."),
        build_copilot_event(8, "future.event", content=[1]),
        build_copilot_event(9, "abort"),
    )
    (turn,) = session.turns
    assert (turn.prompt, turn.calls, turn.skills, turn.interrupted) == (PROMPT, (), ("ship",), True)
    assert turn.instructions[0].commands == ("make ship",)


@pytest.mark.parametrize(("agent_id", "logs_brief"), [("a1", True), (None, True), (None, False)])
def test_a_subagent_is_a_separate_session(agent_id, logs_brief):
    events = [
        *OPENING,
        build_copilot_call(2, "t1", "task", {"prompt": "Run the tests"}),
        build_copilot_event(3, "subagent.started", agent_id, toolCallId="t1"),
        *[build_copilot_event(4, "user.message", agent_id, content="Run the tests")] * logs_brief,
        build_copilot_call(5, "t2", "bash", {"command": "make"}, agent_id=agent_id, parentToolCallId="t1"),
        build_copilot_result(6, "t2", "<exited with exit code 0>", agent_id=agent_id, parentToolCallId="t1"),
    ]
    (main, subagent), _ = read_log_bytes(encode_jsonl(*events))
    assert (list_prompts(main), [call.tool for call in list_calls(main)]) == ([PROMPT], ["task"])
    (turn,) = subagent.turns
    assert (subagent.id, subagent.parent_id, subagent.cwd) == ("c1/t1", "c1", "/srv/cafe")
    assert (turn.prompt, turn.speaker, turn.calls[0].outcome) == ("Run the tests", "agent", "ok")


@pytest.mark.parametrize("second_totals", [(3, 3000), (2, 2000)], ids=["cumulative", "restarted"])
@pytest.mark.parametrize("output_count", [10, None])
def test_shutdown_totals_count_each_token_once(second_totals, output_count):
    first, *later = (build_copilot_event(n, "assistant.message", outputTokens=output_count) for n in (2, 4, 5))
    session = read_session(*OPENING, first, build_shutdown(3, 1, 1000), *later, build_shutdown(6, *second_totals))
    assert sum_usage(session) == (1500, 1500, 30)


def test_usage_records_take_precedence_over_shutdown_totals():
    assert sum_usage(read_session(*build_copilot_events(), build_shutdown(9, 1, 100))) == (40, 60, 7)


def test_a_file_without_its_start_event_is_named_after_its_directory(tmp_path):
    path = tmp_path / "events.jsonl"
    path.write_bytes(encode_jsonl(*build_copilot_events()[1:]))
    assert [session.id for session in read_log_file(path)[0]] == [tmp_path.name]


def test_concatenated_files_give_one_session_each():
    sessions, _ = read_log_bytes(encode_jsonl(*OPENING, build_copilot_start("c2"), OPENING[1]))
    assert [(session.id, list_prompts(session)) for session in sessions] == [("c1", [PROMPT]), ("c2", [PROMPT])]
