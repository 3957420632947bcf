"""Reads the output of `opencode export` into sessions. `store.py` converts database rows to the same shape."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from graphsvc.domain.sessions import Outcome, Session, Speaker
from graphsvc.logs.content import extract_text
from graphsvc.logs.opencode.records import Export, Info, Metadata, Part, State
from graphsvc.logs.results import parse_exit_code
from graphsvc.logs.source import Source
from graphsvc.logs.timestamps import parse_timestamp
from graphsvc.logs.tools import describe_call
from graphsvc.logs.transcript import ModelRequest, OpenCall, Transcript, filter_unique_id

_DECODER = msgspec.json.Decoder(Export)
_FORK_TITLE = re.compile(r"\(fork #\d+\)$")
_OUTCOME_BY_PREFIX = {
    "The user rejected permission": Outcome.REJECTED,
    "The user dismissed this question": Outcome.REJECTED,
    "The user has specified a rule which prevents": Outcome.BLOCKED,
    "Tool execution aborted": Outcome.INTERRUPTED,
}


def recognises(record: dict[str, Any]) -> bool:
    match record:
        case {"info": {"id": str()}, "messages": [] | [{"info": _} | {"id": str(), "type": str()}, *_]}:
            return True
    return False


def read(source: Source) -> Iterator[Session]:
    return map(build_session, source.records(_DECODER))


def build_session(export: Export) -> Session:
    header, transcript = export.info, Transcript()
    transcript.cwd = header.directory or header.location.directory
    is_fork = header.fork.session_id or _FORK_TITLE.search(header.title or "")
    forked_at = parse_timestamp(header.time.created) if is_fork else None
    for message in export.messages:
        info = message.info or message
        role, parts = info.role or message.type, message.parts or info.content
        transcript.current_time = parse_timestamp(info.time.created)
        if role == "user":
            if prompt := _join_text(info, parts):
                transcript.begin_turn(info.id, prompt, Speaker.AGENT if header.parent_id else Speaker.PERSON)
            names = (skill if isinstance(skill, str) else skill.id or skill.name for skill in info.skills or ())
            for name in filter(None, names):
                transcript.extend_turn().skills.append(name)
        elif role == "assistant":
            # A fork copies messages under new ids, with their original times and token counts.
            if forked_at and (transcript.current_time or forked_at) < forked_at:
                info.tokens = None
            _add_response(transcript, info, parts)
        elif role == "skill" and info.name:
            transcript.extend_turn().skills.append(info.name)
    return transcript.finish(
        header.id,
        "opencode",
        parent_id=header.parent_id or header.fork.session_id,
        native_ids=all(map(filter_unique_id, transcript.calls)),
        started_at=parse_timestamp(header.time.created),
    )


def _join_text(info: Info, parts: list[Part]) -> str:
    visible_parts = (part for part in parts if part.type == "text" and not (part.synthetic or part.ignored))
    return (info.text or "\n".join(part.text or "" for part in visible_parts)).strip()


def _add_response(transcript: Transcript, info: Info, parts: list[Part]) -> None:
    turn, request = transcript.extend_turn(), ModelRequest(timestamp=transcript.current_time)
    model = info.model_id or (info.model.id if info.model else None)
    transcript.model = transcript.model or model
    if info.mode != "compaction":
        turn.reply = _join_text(info, parts) or turn.reply
    if info.tokens:
        request.usage = info.tokens.normalize(model)
    turn.requests.append(request)
    for part in parts:
        if part.type == "tool" and part.state and (tool := part.tool or part.name):
            call = describe_call(part.call_id or part.id, tool, part.state.input)
            transcript.add_call(call)
            request.calls.append(call)
            call.started_at = (
                parse_timestamp(part.state.time.start or part.time.ran or part.time.created) or call.started_at
            )
            call.ended_at = parse_timestamp(part.state.time.end or part.time.completed)
            _record_result(call, part.state)
    turn.ended_at = parse_timestamp(info.time.completed) or turn.ended_at
    if info.error and (info.error.name == "MessageAbortedError" or info.error.type == "aborted"):
        transcript.mark_interrupted()


def _record_result(call: OpenCall, state: State) -> None:
    error = str(state.error.get("message", "")) if isinstance(state.error, dict) else state.error or ""
    call.output = error or state.output or extract_text(state.content)
    metadata = state.metadata or Metadata()
    error_type = state.error.get("type") if isinstance(state.error, dict) else None
    if metadata.interrupted:
        call.outcome = Outcome.INTERRUPTED
    elif error_type == "aborted":
        call.outcome = Outcome.REJECTED if error.startswith("The user ") else Outcome.INTERRUPTED
    elif error_type == "permission.rejected" and not error.startswith(tuple(_OUTCOME_BY_PREFIX)):
        # The message is what the person typed, unless a permission rule refused the call.
        if error.startswith("Permission denied: "):
            call.outcome = Outcome.BLOCKED
        else:
            call.outcome, call.feedback, call.output = Outcome.REJECTED, error, ""
    elif state.status == "error" or call.tool == "invalid":
        reason = error.removeprefix("Error: ")
        call.outcome = next(
            (outcome for prefix, outcome in _OUTCOME_BY_PREFIX.items() if reason.startswith(prefix)), Outcome.FAILED
        )
        if call.outcome is Outcome.REJECTED:
            call.feedback = reason.partition("with the following feedback: ")[2]
    elif state.status == "completed" and call.command is None:
        call.outcome = Outcome.OK
    elif (code := parse_exit_code(metadata.exit)) is not None:
        call.exit_with(code)
