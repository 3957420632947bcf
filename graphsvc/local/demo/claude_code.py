"""Renders a scripted session as the JSONL records of a Claude Code log."""

from collections.abc import Iterator
from itertools import count
from typing import Any
from uuid import UUID, uuid5

from graphsvc.local.demo.scenario import Clock, Edit, Read, Rejected, ScriptedSession, Search, Shell, ToolCall
from graphsvc.local.demo.usage import SimulatedContext

type Record = dict[str, Any]

_REJECTION = "The user doesn't want to proceed with this tool use. To tell you how to proceed, the user said:\n"
_MODELS = ("claude-opus-4-6", "claude-sonnet-4-6")


def generate_records(session: ScriptedSession) -> Iterator[Record]:
    clock = Clock(session.started_at)
    context, model = SimulatedContext(session.id), _MODELS[UUID(session.id).int % len(_MODELS)]
    parent_uuid = None
    for index, (seconds, message) in enumerate(_generate_messages(session)):
        uuid = str(uuid5(UUID(session.id), str(index)))
        if message["role"] == "assistant":
            request = context.send_request(is_edit=message["content"][0].get("name") == "Edit")
            usage = {
                "input_tokens": 3,
                "cache_read_input_tokens": request.cached_tokens,
                "cache_creation_input_tokens": request.new_tokens,
                "output_tokens": request.output_tokens,
            }
            message |= {"id": f"msg_{UUID(uuid).hex}", "model": model, "usage": usage}
        yield {
            "type": message["role"],
            "uuid": uuid,
            "parentUuid": parent_uuid,
            "sessionId": session.id,
            "timestamp": clock.advance(seconds),
            "cwd": session.cwd,
            "gitBranch": session.branch,
            "isSidechain": False,
            "message": message,
        }
        parent_uuid = uuid


def _generate_messages(session: ScriptedSession) -> Iterator[tuple[float, Record]]:
    """Yield each message with the seconds since the previous one."""
    call_ids = (f"toolu_{UUID(session.id).hex[:20]}{index:04}" for index in count())
    for turn in session.turns:
        yield Clock.USER_DELAY_SECONDS, {"role": "user", "content": turn.prompt}
        for call, call_id in zip(turn.calls, call_ids, strict=False):
            tool, arguments, output, is_error = _build_tool_call(call, session.cwd)
            tool_use = {"type": "tool_use", "id": call_id, "name": tool, "input": arguments}
            tool_result = {"type": "tool_result", "tool_use_id": call_id, "content": output, "is_error": is_error}
            yield Clock.MODEL_LATENCY_SECONDS, {"role": "assistant", "content": [tool_use]}
            yield call.seconds if isinstance(call, Shell) else 0.2, {"role": "user", "content": [tool_result]}
        yield Clock.MODEL_LATENCY_SECONDS, {"role": "assistant", "content": [{"type": "text", "text": turn.reply}]}


def _build_tool_call(call: ToolCall, cwd: str) -> tuple[str, Record, str, bool]:
    """Return the tool's name, its arguments, its output, and whether the call failed."""
    match call:
        case Shell(command, output, exit_code=0):
            return "Bash", {"command": command}, output, False
        case Shell(command, output, exit_code=code):
            return "Bash", {"command": command}, f"Exit code {code}\n{output}", True
        case Rejected(command, feedback):
            return "Bash", {"command": command}, _REJECTION + feedback, True
        case Search(pattern, matching_path):
            return "Grep", {"pattern": pattern}, f"Found 1 file\n{matching_path}", False
        case Read(path):
            return "Read", {"file_path": f"{cwd}/{path}"}, "...", False
        case Edit(path):
            arguments = {"file_path": f"{cwd}/{path}", "old_string": "before", "new_string": "after"}
            return "Edit", arguments, "The file has been updated.", False
