"""Reads a Cursor agent transcript, which has prompts, replies and calls, but no ids, results or token counts.

Each id hashes the content and the previous id. It stays the same as the file grows, and a duplicated chat shares it.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from graphsvc.domain.ids import compute_content_id
from graphsvc.domain.sessions import Session, Speaker
from graphsvc.logs.content import Block, Content, extract_blocks, extract_text
from graphsvc.logs.cursor import prompts
from graphsvc.logs.cursor.working_directory import find_project_directory, find_working_directory
from graphsvc.logs.source import Source
from graphsvc.logs.tools import describe_call, parse_arguments
from graphsvc.logs.transcript import OpenCall, Transcript


class _Message(Struct, gc=False):
    content: Content = None


class _Record(Struct, gc=False):
    role: str | None = None
    message: _Message | None = None
    type: str | None = None
    status: str | None = None
    error: Any = None


_DECODER = msgspec.json.Decoder(_Record)
_REDACTED_REASONING = "[REDACTED]"
_TOOL_ALIASES = {"Delete": "delete_file"}
_DIRECTORY_KEYS = ("target_directory", "path")


def recognises(record: dict[str, Any]) -> bool:
    match record:
        case {"role": "user" | "assistant", "message": {"content": _}}:
            return "type" not in record
    return record.get("type") == "turn_ended"


def read(source: Source) -> Iterator[Session]:
    project_directory, parent_id = find_project_directory(source.path), _find_parent_id(source.path)
    session_id, transcript = source.stem or "unnamed", Transcript(source.stem)
    scope = project_directory.name if project_directory else ""
    for record in source.records(_DECODER):
        content = record.message.content if record.message else None
        if record.role == "user":
            _add_prompt(transcript, extract_text(content), session_id, scope, is_subagent=parent_id is not None)
        elif record.role == "assistant":
            _add_response(transcript, content)
        elif record.type != "turn_ended":
            source.ignored_records[record.type or record.role or ""] += 1
        elif record.status == "aborted" or str(record.error).startswith("User aborted"):
            transcript.mark_interrupted()
    if project_directory:
        transcript.cwd = find_working_directory(project_directory, _iter_paths(transcript))
    yield transcript.finish(session_id, "cursor", parent_id=parent_id, native_ids=True)


def _find_parent_id(path: Path | None) -> str | None:
    return (path.parent.parent.name or None) if path and path.parent.name == "subagents" else None


def _add_prompt(transcript: Transcript, text: str, session_id: str, scope: str, *, is_subagent: bool) -> None:
    """Sessions in one `scope` share the ids of their first turns if those have the same prompts at the same times."""
    if not (prompt := prompts.extract_prompt(text)):
        return
    started_at = transcript.current_time = prompts.parse_prompt_time(text)
    previous_id = transcript.turns[-1].id if transcript.turns else scope
    turn_id = compute_content_id(previous_id, started_at or session_id, prompt)
    speaker = Speaker.AGENT if is_subagent or prompts.is_approved_plan(prompt) else Speaker.PERSON
    transcript.begin_turn(turn_id, prompt, speaker, turn_id).skills.extend(prompts.list_attached_skills(text))
    # Only prompts have a time.
    transcript.current_time = None


def _add_response(transcript: Transcript, content: Content) -> None:
    turn = transcript.extend_turn()
    turn.reply = extract_text(content).replace(_REDACTED_REASONING, "").strip() or turn.reply
    for block in extract_blocks(content):
        if block.type == "tool_use" and block.name:
            call = _build_call(block, block.name)
            previous_id = turn.calls[-1].id if turn.calls else turn.id
            call.id = compute_content_id(previous_id, call.tool, call.command, call.paths, call.arguments)
            transcript.add_call(call)


def _build_call(block: Block, tool: str) -> OpenCall:
    match tool, parse_arguments(block.input):
        case "CallMcpTool", {"server": str(server), "toolName": str(name)} as arguments:
            return describe_call("", f"mcp__{server}__{name}", arguments.get("arguments"))
    return describe_call("", _TOOL_ALIASES.get(tool, tool), block.input)


def _iter_paths(transcript: Transcript) -> Iterator[str]:
    for call in transcript.calls.values():
        candidates = (*call.paths, call.cwd, *map(call.arguments.get, _DIRECTORY_KEYS))
        yield from (path for path in candidates if isinstance(path, str))
