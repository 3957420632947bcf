import random

import pytest

from graphsvc.logs.chat_messages import responses
from tests.support.format_records import PROMPT, build_chained_response, build_responses_requests
from tests.support.logs import encode_jsonl, list_calls, list_prompts, read_log_bytes, read_session


def test_resent_history_counts_once():
    first, second = build_responses_requests()
    history = [{"role": "user", "content": PROMPT}, *first["response"]["output"], *second["request"]["input"]]
    session = read_session(first, second | {"request": {"input": history}})
    assert [call.exit_code for call in list_calls(session)] == [2]
    assert (session.id, session.turns[0].reply) == (read_session(first).id, "It fails")
    assert session.turns[0].tokens == read_session(first, second).turns[0].tokens >= 47


def test_a_conversation_joins_its_requests():
    session = read_session(*({"model": "m", "input": text, "conversation": {"id": "conv_1"}} for text in "ab"))
    assert (session.id, list_prompts(session)) == ("conv_1", ["a", "b"])


def test_an_mcp_call_holds_its_own_result():
    item = {"type": "mcp_call", "id": "mcp_1", "name": "refund", "arguments": '{"order": 7}', "error": "No such order"}
    (call,) = list_calls(read_session({"object": "response", "id": "resp_1", "output": [item]}))
    assert (call.tool, call.arguments, call.outcome) == ("refund", {"order": 7}, "failed")


def test_invalid_items_are_reported():
    _, log = read_log_bytes(encode_jsonl({"model": "m", "input": [7]}))
    assert log.problems[0].startswith('line 1: "input" and "output" must hold items')


@pytest.mark.parametrize("seed", range(10))
def test_deferring_requests_changes_no_session(seed, monkeypatch):
    generator = random.Random(seed)
    records = [build_chained_response(n, n - generator.choice([1, 1, 1, 1, 2, 3, 99])) for n in range(30)]
    generator.choice(records)["success"] = "perhaps"

    def read_sessions(min_deferred_messages):
        monkeypatch.setattr(responses, "MIN_DEFERRED_MESSAGES", min_deferred_messages)
        sessions, log = read_log_bytes(encode_jsonl(*records))
        return {session.id: session for session in sessions}, log.problems

    assert read_sessions(2) == read_sessions(10**6)
