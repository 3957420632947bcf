"""Reads a pi session file. The entries of every branch are read in file order, since their commands ran."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from graphsvc.domain.ids import compute_content_id
from graphsvc.domain.sessions import Session, Speaker
from graphsvc.logs.pi.outcomes import record_result
from graphsvc.logs.pi.records import Entry, Message, Tokens
from graphsvc.logs.source import Source
from graphsvc.logs.timestamps import parse_timestamp
from graphsvc.logs.tools import describe_call
from graphsvc.logs.transcript import ModelRequest, Transcript, filter_unique_id

_DECODER = msgspec.json.Decoder(Entry)
_USED_TYPES = {"session", "message", "custom_message", "usage", "compaction", "branch_summary"}
_USED_ROLES = {"user", "assistant", "system", "toolResult", "custom", "hookMessage"}
_FILE_NAME = re.compile(r"\d{4}-\d\d-\d\dT[\d-]{1,20}Z_([^/\\]{1,300})\.jsonl\Z")
_SKILL_TAG = re.compile(r'<skill name="([^"\n]+)" location="([^"\n]+)">\n')
_INSTRUCTIONS_TAG = re.compile(r'^<project_instructions path="([^"\n]+)">\n', re.MULTILINE)


def recognises(record: dict[str, Any]) -> bool:
    match record:
        case {"type": "session", "id": _, "timestamp": _, "cwd": _}:
            return True
        case {"type": "message", "parentId": _, "message": {"role": _}}:
            return True
    return False


def read(source: Source) -> Iterator[Session]:
    header, transcript = Entry("session"), Transcript()
    seen_keys: set[tuple[str, object]] = set()
    for entry in source.records(_DECODER, _USED_TYPES):
        if entry.type not in _USED_TYPES:
            source.ignored_records[entry.type] += 1
        elif entry.type == "session":
            if header.id and entry.id != header.id:
                yield _build_session(header, transcript, source)
                transcript, seen_keys = Transcript(), set()
            header = entry
        elif (entry.id, entry.timestamp) not in seen_keys:
            if entry.id:
                seen_keys.add((entry.id, entry.timestamp))
            if entry.message and entry.message.role not in _USED_ROLES:
                source.ignored_records[entry.message.role or entry.type] += 1
            _add_entry(transcript, entry)
    yield _build_session(header, transcript, source)


def _build_session(header: Entry, transcript: Transcript, source: Source) -> Session:
    transcript.cwd = header.cwd
    return transcript.finish(
        header.id or _parse_session_id(f"{source.stem}.jsonl") or source.stem or "unnamed",
        "pi",
        parent_id=_parse_session_id(header.parent_session or header.branched_from or ""),
        native_ids=all(map(filter_unique_id, transcript.calls)),
        started_at=parse_timestamp(header.timestamp),
    )


def _parse_session_id(path: str) -> str | None:
    match = _FILE_NAME.search(path)
    return match[1] if match else None


def _add_entry(transcript: Transcript, entry: Entry) -> None:
    transcript.current_time = parse_timestamp(entry.timestamp)
    message = entry.message or Message()
    if message.role == "user":
        _add_prompt(transcript, entry, message.text.strip())
    elif message.role == "assistant":
        _add_response(transcript, entry, message)
    elif message.role == "system":
        sections = _INSTRUCTIONS_TAG.split((message.sections or {}).get("project_context") or "")
        for path, text in zip(sections[1::2], sections[2::2], strict=True):
            transcript.add_instruction_file(path, text.partition("</project_instructions>")[0])
    elif message.role == "toolResult":
        _add_result(transcript, message)
    elif entry.type == "custom_message" or message.role in ("custom", "hookMessage"):
        transcript.advised = True
    if message.role != "assistant" and (tokens := entry.usage or message.usage):
        transcript.add_request(_build_request(transcript, entry, tokens, entry.model))


def _compute_copy_key(entry: Entry) -> str | None:
    """Return a key that the copies of `entry` in forks share. Its own id has only 32 bits, and version 1 has none."""
    return compute_content_id(entry.id, entry.timestamp) if entry.timestamp else None


def _build_request(transcript: Transcript, entry: Entry, tokens: Tokens | None, model: str | None) -> ModelRequest:
    usage = tokens.normalize(model) if tokens else None
    return ModelRequest(usage=usage, timestamp=transcript.current_time, id=_compute_copy_key(entry))


def _add_prompt(transcript: Transcript, entry: Entry, prompt: str) -> None:
    """pi logs `/skill:name arguments` with the skill's body in place of its name."""
    body = ""
    if skill := _SKILL_TAG.match(prompt):
        body, _, arguments = prompt[skill.end() :].partition("\n</skill>")
        prompt = f"/{skill[1]} {arguments.strip()}".strip()
    if prompt:
        # The turn's id is derived from its content, because pi assigns entry ids when it migrates a version 1 file.
        turn = transcript.begin_turn(None, prompt, Speaker.PERSON, _compute_copy_key(entry))
        if skill:
            turn.skills.append(skill[1])
            transcript.add_instruction_file(skill[2], body)


def _add_response(transcript: Transcript, entry: Entry, message: Message) -> None:
    turn, request = transcript.extend_turn(), _build_request(transcript, entry, message.usage, message.model)
    turn.reply = message.text.strip() or turn.reply
    turn.requests.append(request)
    transcript.model = transcript.model or message.model
    if message.stop_reason == "aborted":
        transcript.mark_interrupted()
    # pi runs none of the calls of a response that was cut off.
    for block in () if message.stop_reason in ("aborted", "error") else message.blocks:
        if block.type == "toolCall" and block.id and block.name:
            transcript.add_call(call := describe_call(block.id, block.name, block.arguments))
            request.calls.append(call)


def _add_result(transcript: Transcript, message: Message) -> None:
    if call := transcript.calls.get(message.tool_call_id or ""):
        transcript.extend_turn()
        call.ended_at = transcript.current_time
        record_result(call, message.text, bool(message.is_error))
    for block in message.nested_calls.calls if message.nested_calls else ():
        if block.id and block.name:
            transcript.add_call(nested_call := describe_call(block.id, block.name, block.arguments))
            if block.status in ("ok", "error"):
                record_result(nested_call, block.error or "", block.status == "error")
