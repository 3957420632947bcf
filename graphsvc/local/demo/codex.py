"""Renders a scripted session as the JSONL records of a Codex log."""

import json
from collections import Counter
from collections.abc import Iterator
from itertools import count
from typing import Any
from uuid import UUID, uuid5

from graphsvc.local.demo.scenario import Clock, Edit, Read, Rejected, ScriptedSession, Search, Shell, ToolCall
from graphsvc.local.demo.usage import SimulatedContext, SimulatedRequest

type Record = dict[str, Any]
type Line = tuple[float, str, Record]
"""Seconds since the previous line, the line's type, and its payload."""

_MODEL = "gpt-5.4"


def generate_records(session: ScriptedSession) -> Iterator[Record]:
    clock = Clock(session.started_at)
    metadata = {
        "id": session.id,
        "timestamp": clock.advance(0),
        "cwd": session.cwd,
        "originator": "codex_cli_rs",
        "source": "cli",
        "git": {"branch": session.branch, "repository_url": session.remote},
    }
    for seconds, kind, payload in [(0, "session_meta", metadata), *_generate_turn_lines(session)]:
        yield {"timestamp": clock.advance(seconds), "type": kind, "payload": payload}


def _generate_turn_lines(session: ScriptedSession) -> Iterator[Line]:
    session_uuid = UUID(session.id)
    request_numbers = count(1)
    context, total_usage = SimulatedContext(session.id), Counter[str]()
    for index, turn in enumerate(session.turns):
        turn_fields = {"turn_id": str(uuid5(session_uuid, str(index)))}
        yield Clock.USER_DELAY_SECONDS, "event_msg", {"type": "task_started", **turn_fields}
        yield 0, "turn_context", {"cwd": session.cwd, "model": _MODEL, **turn_fields}
        yield 0, "event_msg", {"type": "user_message", "message": turn.prompt}
        for call, request_number in zip(turn.calls, request_numbers, strict=False):
            yield from _build_call_lines(call, f"call_{session_uuid.hex[:20]}{request_number:04}")
            yield _build_usage_line(context.send_request(is_edit=isinstance(call, Edit)), total_usage)
        yield Clock.MODEL_LATENCY_SECONDS, "event_msg", {"type": "agent_message", "message": turn.reply}
        yield _build_usage_line(context.send_request(), total_usage)
        yield 0, "event_msg", {"type": "task_complete", **turn_fields}


def _build_usage_line(request: SimulatedRequest, total_usage: Counter[str]) -> Line:
    """Add `request` to `total_usage`, and return its `token_count` event."""
    usage = {
        "input_tokens": request.cached_tokens + request.new_tokens,
        "cached_input_tokens": request.cached_tokens,
        "output_tokens": request.output_tokens,
    }
    total_usage.update(usage)
    info = {"last_token_usage": usage, "total_token_usage": dict(total_usage)}
    return 0, "event_msg", {"type": "token_count", "info": info}


def _build_call_lines(call: ToolCall, call_id: str) -> list[Line]:
    def build_lines(kind: str, payload: Record, output: str, seconds: float = 0.2) -> list[Line]:
        return [
            (Clock.MODEL_LATENCY_SECONDS, "response_item", {"type": kind, "call_id": call_id, **payload}),
            (seconds, "response_item", {"type": f"{kind}_output", "call_id": call_id, "output": output}),
        ]

    match call:
        case Shell(command, output, seconds, exit_code):
            header = f"Wall time: {seconds:.4f} seconds\nProcess exited with code {exit_code}\nOutput:\n"
            return build_lines("function_call", _build_exec_call(command), header + output, seconds)
        case Rejected(command):
            return build_lines("function_call", _build_exec_call(command), "exec command rejected by user")
        case Search(pattern, matching_path):
            return _build_call_lines(Shell(f"rg -l {pattern}", matching_path), call_id)
        case Read(path):
            return _build_call_lines(Shell(f"sed -n '1,200p' {path}", "..."), call_id)
        case Edit(path):
            patch = f"*** Begin Patch\n*** Update File: {path}\n@@\n-before\n+after\n*** End Patch"
            result = json.dumps({"output": f"Success. Updated:\nM {path}", "metadata": {"exit_code": 0}})
            return build_lines("custom_tool_call", {"name": "apply_patch", "input": patch}, result)


def _build_exec_call(command: str) -> Record:
    return {"name": "exec_command", "arguments": json.dumps({"cmd": command})}
