"""Each format's token counts, as requests in which no token is counted twice."""

import pytest

from graphsvc.domain.session_merge import has_conflict
from tests.support import claude_records as claude
from tests.support import codex_records as codex
from tests.support import format_records as formats
from tests.support.logs import encode_jsonl, read_log_bytes, read_log_file, read_session


def list_counts(session):
    return [
        (usage.model, usage.input_tokens, usage.output_tokens, usage.cache_read_tokens, usage.cache_write_tokens)
        for turn in session.turns
        for usage in turn.requests
    ]


def build_chat(usage):
    reply = {"role": "assistant", "content": "Done", "model": "small", "usage": usage}
    return {"id": "chat", "messages": [{"role": "user", "content": "Sort the list"}, reply]}


@pytest.mark.parametrize("build_records", formats.LOG_BUILDERS)
def test_every_format_separates_cache_reads_and_includes_reasoning(build_records):
    (turn,) = read_session(*build_records()).turns
    (usage,) = turn.requests
    assert (usage.input_tokens, usage.output_tokens, usage.cache_read_tokens, usage.call_indexes) == (40, 7, 60, (0,))


@pytest.mark.parametrize(
    "usage",
    [
        {"input_tokens": 10, "output_tokens": 5, "cache_read_input_tokens": 70, "cache_creation_input_tokens": 20},
        {"input_tokens": 100, "output_tokens": 5, "cached_input_tokens": 70, "cache_write_input_tokens": 20},
        {
            "prompt_tokens": 100,
            "completion_tokens": 5,
            "prompt_tokens_details": {"cached_tokens": 70, "cache_write_tokens": 20},
        },
        {
            "prompt_tokens": 100,
            "completion_tokens": "5",
            "cache_read_input_tokens": 70,
            "cache_creation_input_tokens": 20,
        },
        {"prompt_tokens": 10, "completion_tokens": 5, "cached_tokens": 70, "cache_creation_input_tokens": 20},
    ],
)
def test_only_anthropic_input_excludes_the_cache(usage):
    assert list_counts(read_session(build_chat(usage))) == [("small", 10, 5, 70, 20)]


def test_streamed_parts_are_one_request_with_the_final_output():
    def build_part(number, block, output_tokens):
        usage = {"input_tokens": 2, "cache_creation_input_tokens": 30, "output_tokens": output_tokens, "speed": "fast"}
        usage["cache_creation"] = {"ephemeral_1h_input_tokens": 20}
        return claude.build_assistant(number, block, message_id="msg", usage=usage)

    parts = [build_part(2, claude.build_bash("a", "ls"), 1), build_part(3, claude.build_bash("b", "pwd"), 90)]
    session = read_session(
        claude.build_user(1, "Look around"), *parts, build_part(4, claude.build_text("Ok"), 1), *parts
    )
    assert list_counts(session) == [("big", 2, 90, 0, 30)]
    (usage,) = session.turns[0].requests
    assert (usage.call_indexes, usage.cache_write_1h_tokens, usage.service_tier) == ((0, 1), 20, "fast")


def test_codex_follows_the_model_and_skips_repeated_and_inherited_counts():
    def build_count(total):
        last = {"input_tokens": 50, "cached_input_tokens": 30, "output_tokens": 8, "reasoning_output_tokens": 5}
        return codex.build_event(
            "token_count", info={"last_token_usage": last, "total_token_usage": {"input_tokens": total}}
        )

    lines = [codex.build_metadata(subagent_history_start_ordinal=2), build_count(50)]
    for number, model in enumerate(("first", "second"), 1):
        lines += [codex.build_line("turn_context", {"model": model}), *codex.build_prompt(number, "Check it")]
        lines += [build_count(50 * number), build_count(50 * number + 50)]
    session = read_session(*(line | {"ordinal": ordinal} for ordinal, line in enumerate(lines)))
    assert list_counts(session) == [("first", 20, 8, 30, 0), ("second", 20, 8, 30, 0)]


def test_opencode_fork_does_not_count_inherited_messages():
    (export,) = formats.build_opencode_export()
    export["info"] |= {"time": {"created": 1000 * formats.START_TIME + 5000}}
    assert len(list_counts(read_session(export))) == 1
    export["info"]["title"] = "Test the café (fork #1)"
    assert list_counts(read_session(export)) == []


def test_opencode_output_that_includes_reasoning_is_recognized_by_the_total():
    (export,) = formats.build_opencode_export()
    export["messages"][1]["info"]["tokens"]["total"] = 105
    assert list_counts(read_session(export)) == [("", 40, 5, 60, 0)]


def test_branches_of_one_response_count_it_once():
    first, second = formats.build_responses_requests()
    branch = {
        "request": {"input": "Stop", "previous_response_id": "resp_1"},
        "response": second["response"] | {"id": "resp_3"},
    }
    sessions, _ = read_log_bytes(encode_jsonl(first, second, branch))
    assert sorted(len(list_counts(session)) for session in sessions) == [0, 1]


def test_content_derived_id_equals_that_of_the_first_release():
    (trajectory,) = formats.build_atif_trajectory()
    trajectory["steps"][-1]["metrics"]["extra"] = {"cache_creation_input_tokens": 25}
    trajectory["final_metrics"] = {"total_prompt_tokens": 100}
    session = read_session(trajectory)
    assert list_counts(session) == [("", 15, 7, 60, 25)]
    assert session.id == "44cb4dc49196d0b5cf95"


def test_session_total_is_used_when_requests_have_no_counts():
    (trajectory,) = formats.build_atif_trajectory()
    del trajectory["steps"][-1]["metrics"]
    trajectory["final_metrics"] = {"total_prompt_tokens": 90, "total_cached_tokens": 70, "total_completion_tokens": 4}
    assert list_counts(read_session(trajectory)) == [("", 20, 4, 70, 0)]
    chat = build_chat(None) | {"usage": {"prompt_tokens": 30, "completion_tokens": 2}}
    assert list_counts(read_session(chat)) == [("small", 30, 2, 0, 0)]


def test_subagent_without_prompt_or_call_is_kept_for_its_cost():
    warm_up = claude.build_assistant(1, claude.build_text("Ready"), usage={"input_tokens": 900}, isSidechain=True)
    assert list_counts(read_session(warm_up, name="agent-a1.jsonl")) == [("big", 900, 0, 0, 0)]


def test_progress_records_count_a_subagent_only_if_its_log_is_missing(tmp_path):
    usage = {"input_tokens": 3, "output_tokens": 4}
    subagent_records = [
        claude.build_user(2, [claude.build_text("Find the parser")]),
        claude.build_assistant(3, claude.build_bash("a", "ls"), message_id="msg", usage=usage),
        claude.build_assistant(4, claude.build_bash("b", "pwd"), message_id="msg", usage=usage),
        claude.build_result(5, "a", "parser.py"),
    ]
    progress = [
        claude.build_record(
            10 + index, "progress", data={"agentId": "a1", "prompt": "Find the parser", "message": item}
        )
        for index, item in enumerate(subagent_records)
    ]
    other_shapes = [claude.build_record(20, "progress", data=data) for data in ({"message": "50%"}, [1], None)]
    path = tmp_path / "main.jsonl"
    path.write_bytes(encode_jsonl(claude.build_user(1, "Fix the parser"), *progress, *other_shapes))
    (parent, subagent), log = read_log_file(path)
    assert (list_counts(parent), list_counts(subagent), log.problems) == ([], [("big", 3, 4, 0, 0)], [])

    own = read_session(*(record | {"isSidechain": True} for record in subagent_records), name="agent-a1.jsonl")
    assert (subagent.id, subagent.parent_id, subagent.turns[0].id) == (own.id, "main", own.turns[0].id)
    assert not has_conflict(subagent.turns[0], own.turns[0])
    (tmp_path / "main" / "subagents").mkdir(parents=True)
    (tmp_path / "main" / "subagents" / "agent-a1.jsonl").touch()
    assert [session.id for session in read_log_file(path)[0]] == ["main"]
