"""The work of reading a log is linear in its size. Work is counted in executed lines, not timed."""

import sys
from itertools import count

import pytest

from graphsvc.logs.terminal import split_screen
from tests.support import codex_records as codex
from tests.support import format_records as formats
from tests.support.logs import encode_jsonl, list_calls, read_log_bytes, read_session


def build_response_chain(size):
    return [formats.build_chained_response(number, number - 1) for number in range(size)]


def build_nested_spans(size):
    spans = (formats.build_span(number, "execute_tool", {}, parent=number - 1) for number in range(1, size + 1))
    return [formats.build_otlp_export(formats.build_span(0, "invoke_agent", {}), *spans)]


def build_codex_processes(size):
    records = [codex.build_metadata(), *codex.build_prompt(1, "go")]
    for number in range(size):
        records += [
            codex.build_call(f"c{number}", "exec_command", cmd=f"make {number}"),
            codex.build_output(f"c{number}", codex.format_running(number + 1)),
            codex.build_completed_item("CommandExecution", id=f"e{number}", command=[f"make {number}"], exit_code=1),
        ]
    return records


def count_executed_lines(data):
    counter = count()

    def trace_line(*_):
        next(counter)
        return trace_line

    previous_tracer = sys.gettrace()
    sys.settrace(trace_line)
    try:
        sessions, log = read_log_bytes(data)
    finally:
        sys.settrace(previous_tracer)
    assert (len(sessions), log.problems) == (1, [])
    return next(counter)


@pytest.mark.parametrize("build_log", [build_response_chain, build_nested_spans, build_codex_processes])
def test_four_times_the_records_take_about_four_times_the_work(build_log):
    count_executed_lines(encode_jsonl(*build_log(2)))
    small_count, large_count = (count_executed_lines(encode_jsonl(*build_log(size))) for size in (40, 160))
    assert large_count < 4.4 * small_count


def test_repeated_fragments_cause_no_backtracking():
    """With backtracking, each of these takes many minutes."""
    assert split_screen(":" * 10**6, ["make"]) == {0: ":" * 10**6}
    header, prompt, message = formats.build_gemini_lines()
    message["toolCalls"][0] |= {"name": "read_file", "args": {"file_path": "a/" * 10**5}}
    assert read_session(header, prompt, message).cwd is None
    header, prompt, *_ = formats.build_pi_entries()
    document = "```\n" + f"make{' ' * 1100}all\n" * 1000 + "make lint\n```"
    read_call = formats.build_pi_call(2, "t1", "read", {"path": "AGENTS.md"})
    session = read_session(header, prompt, read_call, formats.build_pi_result(3, "t1", document, False))
    assert (len(list_calls(session)), session.turns[0].instructions[0].commands) == (1, ("make lint",))
