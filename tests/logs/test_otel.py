from tests.support.format_records import build_input_attributes, build_otlp_export, build_span
from tests.support.logs import encode_jsonl, list_calls, list_prompts, read_log_bytes, read_session


def test_a_conversation_spans_traces_and_history_counts_once():
    conversation = {"conversation.id": "talk"}
    session = read_session(
        build_otlp_export(
            build_span(1, "chat", conversation | build_input_attributes("a")),
            build_span(2, "chat", build_input_attributes("a")),
            build_span(3, "chat", build_input_attributes("a", "b")),
            build_span(4, "chat", conversation | build_input_attributes("a", "b", "b"), trace="t2"),
        )
    )
    assert (session.id, list_prompts(session)) == ("talk", ["a", "b", "b"])


def test_error_status_fails_a_call_without_content():
    failed = build_span(1, "execute_tool", {"tool.name": "refund"}, status={"code": 2, "message": "timed out"})
    assert [(call.outcome, call.output) for call in list_calls(read_session(build_otlp_export(failed)))] == [
        ("failed", "timed out")
    ]


def test_only_an_agent_under_an_active_agent_is_a_subagent():
    agents = [
        build_span(1, "invoke_agent", {}),
        build_span(2, "invoke_agent", {}, 1),
        build_span(4, "invoke_agent", {}, 2),
    ]
    sessions, _ = read_log_bytes(
        encode_jsonl(
            build_otlp_export(
                *agents,
                build_span(3, "chat", build_input_attributes("a"), 2),
                build_span(5, "chat", build_input_attributes("b"), 4),
            )
        )
    )
    assert [(session.id, session.parent_id, *list_prompts(session)) for session in sessions] == [
        ("t1", None, "a"),
        ("t1/s4", "t1", "b"),
    ]


def test_legacy_attributes_in_a_nested_request_count_once():
    usage = {"usage.prompt_tokens": 9}
    legacy = {"prompt.0.role": "user", "prompt.0.content": "a", "completion.0.tool_calls.0.name": "refund"}
    tool = build_span(3, "execute_tool", {"tool.name": "refund"})
    (turn,) = read_session(
        build_otlp_export(build_span(1, "generate_content", usage), build_span(2, "chat", usage | legacy, 1), tool)
    ).turns
    assert (turn.prompt, turn.tokens, [call.outcome for call in turn.calls]) == ("a", 9, ["ok"])


def test_messages_are_read_from_span_events():
    def build_event(name, key, text):
        return {"name": f"gen_ai.{name}", "attributes": [{"key": key, "value": {"stringValue": text}}]}

    events = [build_event("user.message", "content", "a"), build_event("choice", "message", '{"content": "b"}')]
    (turn,) = read_session(build_otlp_export(build_span(1, "chat", {}, events=events))).turns
    assert (turn.prompt, turn.reply) == ("a", "b")
