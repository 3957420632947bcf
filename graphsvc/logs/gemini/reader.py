"""Reads Gemini CLI's change log, or its older single document, into sessions.

A later record replaces the message with the same id. Rewound messages are kept, since their commands ran.
"""

from collections.abc import Iterator
from typing import Any

import msgspec

from graphsvc.domain.sessions import Session, Speaker
from graphsvc.logs.content import Content, extract_texts
from graphsvc.logs.gemini import outcomes
from graphsvc.logs.gemini.records import Record
from graphsvc.logs.gemini.working_directory import find_described_directory, find_directory_by_hash, read_project_root
from graphsvc.logs.source import Source
from graphsvc.logs.timestamps import parse_timestamp
from graphsvc.logs.tools import describe_call
from graphsvc.logs.transcript import ModelRequest, Transcript

_DECODER = msgspec.json.Decoder(Record)
_HOOK_CONTEXT_TAG = "<hook_context>"
_NON_PROMPT_PREFIXES = ("<session_context>", "?", "System: Potential loop detected", "System: Please continue.")


def recognises(record: dict[str, Any]) -> bool:
    return ("sessionId" in record and "projectHash" in record) or record.get("type") == "gemini"


def read(source: Source) -> Iterator[Session]:
    header = Record()
    messages: dict[str, Record] = {}
    for record in source.records(_DECODER):
        if record.session_id and record.session_id != header.session_id:
            if header.session_id:
                yield _build_session(header, messages, source)
                messages = {}
            header = record
        for message in (record.changes or record).messages or [record]:
            if message.id:
                earlier = messages.get(message.id)
                if not (record.changes and earlier and _has_more_detail(earlier, message)):
                    if earlier and not message.tokens:
                        message.tokens, message.model = earlier.tokens, message.model or earlier.model
                    messages[message.id] = message
    yield _build_session(header, messages, source)


def _has_more_detail(original: Record, rewritten: Record) -> bool:
    """Whether to keep `original`. A rewritten history drops a message's calls, or masks or truncates their output."""
    calls = original.tool_calls or []
    if not rewritten.tool_calls:
        return bool(calls)
    return len(calls) >= len(rewritten.tool_calls) and all(outcomes.is_complete(call) for call in calls)


def _build_session(header: Record, messages: dict[str, Record], source: Source) -> Session:
    transcript = Transcript()
    is_subagent = header.kind == "subagent"
    for message in messages.values():
        transcript.current_time = parse_timestamp(message.timestamp)
        if message.type == "user":
            _add_prompt(transcript, message, Speaker.AGENT if is_subagent else Speaker.PERSON)
        elif message.type == "gemini":
            _add_response(transcript, message)
        elif message.content == "Request cancelled.":
            transcript.mark_interrupted()
    transcript.cwd = (
        read_project_root(source.path)
        or find_described_directory(call for message in messages.values() for call in message.tool_calls or ())
        or find_directory_by_hash(
            header.project_hash, (path for call in transcript.calls.values() for path in call.paths)
        )
    )
    is_nested = is_subagent and source.path and source.path.parent.parent.name == "chats"
    return transcript.finish(
        header.session_id or source.stem or "unnamed",
        "gemini-cli",
        parent_id=source.path.parent.name if source.path and is_nested else None,
        started_at=parse_timestamp(header.start_time),
    )


def _add_prompt(transcript: Transcript, message: Record, speaker: Speaker) -> None:
    transcript.advised |= any(_HOOK_CONTEXT_TAG in text for text in _extract_part_texts(message.content))
    texts = _extract_part_texts(message.display_content or message.content)
    prompt = "\n".join(text.partition(_HOOK_CONTEXT_TAG)[0] for text in texts).strip()
    if not prompt or prompt.startswith(_NON_PROMPT_PREFIXES) or prompt == "Please continue.":
        return
    first_word = prompt.split(maxsplit=1)[0]
    is_command = first_word.startswith("/") and "/" not in first_word[1:]
    # Only a command that expands into a prompt reaches the model.
    if not is_command or message.display_content:
        turn = transcript.begin_turn(message.id, prompt, speaker)
        turn.skills.extend([first_word[1:]] if is_command else [])


def _add_response(transcript: Transcript, message: Record) -> None:
    turn = transcript.extend_turn()
    turn.reply = "".join(_extract_part_texts(message.content)).strip() or turn.reply
    transcript.model = transcript.model or message.model
    usage = message.tokens.normalize(message.model) if message.tokens else None
    request = ModelRequest(usage=usage, timestamp=transcript.current_time)
    turn.requests.append(request)
    for index, logged_call in enumerate(message.tool_calls or ()):
        call = describe_call(logged_call.id, logged_call.name, logged_call.args)
        transcript.add_call(call)
        request.calls.append(call)
        call.ended_at = parse_timestamp(logged_call.timestamp)
        turn.ended_at = call.ended_at or turn.ended_at
        outcomes.record_result(call, logged_call, index)


def _extract_part_texts(content: Content) -> list[str]:
    if isinstance(content, dict):
        return [text] if isinstance(text := content.get("text"), str) else []
    return extract_texts(content)
