import json
from datetime import UTC, datetime

import pytest

from graphsvc.domain.errors import InvalidInputError
from graphsvc.domain.sessions import Outcome
from graphsvc.logs import read_messages
from graphsvc.logs.chat_messages.requests import MAX_OPEN_CONVERSATIONS
from tests.support.logs import encode_jsonl, list_calls, list_prompts, read_log_bytes, read_session

USER_MESSAGE = {"role": "user", "content": "book a room"}
FINAL_REPLY = {"role": "assistant", "content": "Booked."}


def build_call_message(name, arguments, call_id="call_1"):
    function = {"name": name, "arguments": arguments if isinstance(arguments, str) else json.dumps(arguments)}
    return {"role": "assistant", "content": None, "tool_calls": [{"id": call_id, "function": function}]}


def build_tool_message(content, call_id="call_1"):
    return {"role": "tool", "tool_call_id": call_id, "content": content}


def read_calls(*messages):
    return list_calls(read_messages({"id": "s", "messages": [USER_MESSAGE, *messages]}))


MESSAGES = [
    {"role": "system", "content": "Rules"},
    USER_MESSAGE,
    build_call_message("rooms.book", {"beds": 2}),
    build_tool_message("ok"),
    FINAL_REPLY,
]


def test_openai_messages_are_parsed():
    session = read_messages({"id": 7, "project": "hotel", "success": True, "messages": MESSAGES})
    (turn,) = session.turns
    (call,) = turn.calls
    assert (session.id, session.project, session.success, session.native_ids) == ("7", "hotel", True, False)
    assert (turn.prompt, turn.reply, turn.started_at, turn.origin) == ("book a room", "Booked.", None, None)
    assert (call.tool, call.arguments, call.outcome) == ("rooms.book", {"beds": 2}, Outcome.OK)


def test_anthropic_messages_are_parsed():
    tool_use = {"type": "tool_use", "id": "t", "name": "bash", "input": {"command": "make"}}
    result = {"type": "tool_result", "tool_use_id": "t", "is_error": True, "content": [{"type": "text", "text": "no"}]}
    follow_up = {"role": "user", "content": [result, {"type": "text", "text": "try again"}]}
    session = read_messages({"messages": [USER_MESSAGE, {"role": "assistant", "content": [tool_use]}, follow_up]})
    (call,) = session.turns[0].calls
    assert list_prompts(session) == ["book a room", "try again"]
    assert (call.command, call.outcome, call.output) == ("make", Outcome.FAILED, "no")


@pytest.mark.parametrize(
    ("content", "outcome"),
    [
        ("Error: no rooms", Outcome.FAILED),
        ("ValueError: no rooms", Outcome.FAILED),
        ('{"error": "no rooms"}', Outcome.FAILED),
        ({"error": {"code": 4}}, Outcome.FAILED),
        ("Exit code: 1\nOutput:\nno", Outcome.FAILED),
        ('{"error": null, "room": 4}', Outcome.OK),
        ("Errors are rare here", Outcome.OK),
        ("Log:\nError: old", Outcome.OK),
        ([{"room": 4, "id": 1}], Outcome.OK),
        (None, Outcome.OK),
    ],
)
def test_only_the_start_of_a_result_indicates_failure(content, outcome):
    assert read_calls(build_call_message("book", {}), build_tool_message(content))[0].outcome is outcome


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("run_shell_command", {"command": "ls"}, ("ls", (), {})),
        ("terminal", "ls -l", ("ls -l", (), {})),
        ("shell", {"command": ["echo", "a b"]}, ("echo 'a b'", (), {})),
        ("write_file", {"path": "a", "text": "BODY"}, (None, ("a",), {})),
        ("str_replace_editor", {"command": "view", "path": "a"}, (None, ("a",), {"command": "view"})),
        ("send_email", {"content": "Hi"}, (None, (), {"content": "Hi"})),
        ("book", '{"beds": ', (None, (), {"input": '{"beds": '})),
    ],
)
def test_tools_are_classified_by_name_and_input(name, arguments, expected):
    (call,) = read_calls(build_call_message(name, arguments))
    assert (call.command, call.paths, call.arguments) == expected
    assert call.outcome is Outcome.UNKNOWN


def test_results_match_the_latest_call_by_id_or_name():
    legacy_call = {"role": "assistant", "function_call": {"name": "c", "arguments": "{}"}}
    calls = read_calls(
        build_call_message("a", {}),
        build_call_message("b", {}),
        build_tool_message("for b"),
        legacy_call,
        {"role": "function", "name": "c", "content": "for c"},
        {"type": "function_call", "call_id": "x", "name": "d", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "x", "output": "for d"},
    )
    assert [call.output for call in calls] == ["", "for b", "for c", "for d"]
    assert len({call.id for call in calls}) == 4


@pytest.mark.parametrize(
    "value",
    [
        "2026-05-04T00:00:00Z",
        "2026-05-04T02:00:00+02:00",
        "2026-05-04",
        "2026/5/4 00:00:00 UTC",
        "May 4, 2026",
        "Mon, 04 May 2026 00:00:00 GMT",
        1777852800,
        "1777852800000",
    ],
)
def test_started_at_accepts_common_date_formats(value):
    session = read_messages({"messages": [USER_MESSAGE], "started_at": value})
    assert session.started_at == datetime(2026, 5, 4, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(("value", "expected"), [("TRUE", True), ("no", False), (1, True), (0.0, False), ("", None)])
def test_success_accepts_common_boolean_formats(value, expected):
    assert read_messages({"messages": [USER_MESSAGE], "success": value}).success is expected


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        ({"id": "s"}, '"messages" is missing'),
        ({"messages": "hello"}, "messages"),
        ({"messages": []}, "no prompt"),
        ({"messages": [USER_MESSAGE, {"role": "robot"}]}, 'message 2: "role"'),
        ({"messages": [USER_MESSAGE, build_call_message("", {})]}, "no name"),
        ({"messages": [USER_MESSAGE], "started_at": "04/05/2026"}, "started_at.*04/05/2026"),
        ({"messages": [USER_MESSAGE], "success": 0.5}, "success"),
        ({"messages": [USER_MESSAGE], "id": "x" * 301}, '"id" is longer'),
    ],
)
def test_invalid_document_error_names_the_cause(document, cause):
    with pytest.raises(InvalidInputError, match=cause):
        read_messages(document)


def test_tags_in_a_plain_prompt_are_kept():
    assert list_prompts(read_messages({"messages": [{"role": "user", "content": "<goal>Book</goal>"}]})) == [
        "<goal>Book</goal>"
    ]


def test_secrets_and_lone_surrogates_are_replaced():
    session = read_messages({"messages": [{"role": "user", "content": "\ud83d DB_PASSWORD=" + "swordfish"}]})
    assert list_prompts(session) == ["\ufffd DB_PASSWORD=REDACTED"]


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("document", [{"messages": MESSAGES}, [{"messages": MESSAGES}], MESSAGES])
def test_every_shape_of_document_gives_the_same_session(document, indent):
    sessions, _ = read_log_bytes(json.dumps(document, indent=indent).encode())
    assert sessions == [read_session(*MESSAGES)] == [read_messages({"messages": MESSAGES})]


def test_requests_that_resend_history_merge_into_one_session():
    other = [{"role": "user", "content": "cancel it"}, FINAL_REPLY]
    requests = [MESSAGES[:2], other[:1], MESSAGES[:4], other, MESSAGES]
    sessions, _ = read_log_bytes(encode_jsonl(*({"messages": messages} for messages in requests)))
    assert sorted(map(list_prompts, sessions)) == [["book a room"], ["cancel it"]]
    assert read_session({"messages": MESSAGES[:4]}).id in [session.id for session in sessions]


def test_a_logged_response_completes_its_request():
    usage = {"prompt_tokens": 50, "completion_tokens": 5, "prompt_tokens_details": {"cached_tokens": 40}}
    session = read_session(
        {"id": "r1", "request": {"messages": MESSAGES[:2]}, "response": {"choices": [{"message": MESSAGES[2]}]}},
        {
            "id": "r2",
            "request": {"messages": MESSAGES[:4]},
            "response": {"choices": [{"message": FINAL_REPLY}], "usage": usage},
        },
    )
    (turn,) = session.turns
    assert (len(turn.calls), turn.reply, turn.tokens) == (1, "Booked.", 15)


def test_equal_sessions_with_explicit_ids_stay_distinct_past_the_buffer_size():
    count = MAX_OPEN_CONVERSATIONS + 5
    sessions, _ = read_log_bytes(encode_jsonl(*({"id": number, "messages": MESSAGES} for number in range(count))))
    assert [session.id for session in sessions] == [str(number) for number in range(count)]


def test_equal_sessions_without_ids_are_distinguished_by_start_time():
    days = ["2026-05-04", "2026-05-04", "2026-05-05"]
    sessions, _ = read_log_bytes(encode_jsonl(*({"started_at": day, "messages": MESSAGES} for day in days)))
    assert len(sessions) == len({session.id for session in sessions}) == 2


def test_invalid_session_is_reported_and_skipped():
    sessions, log = read_log_bytes(
        encode_jsonl({"id": "a", "messages": 3}, {"id": "b"}, {"id": "c", "messages": MESSAGES})
    )
    assert ([session.id for session in sessions], log.broken_lines) == (["c"], 2)
    assert log.problems[1] == 'line 2: "messages" is missing'
