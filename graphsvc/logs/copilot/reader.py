"""Reads a Copilot CLI `events.jsonl` file into sessions."""

from collections.abc import Iterator
from typing import Any

import msgspec

from graphsvc.domain.sessions import Session
from graphsvc.logs.copilot.conversation import Conversation
from graphsvc.logs.copilot.records import Event
from graphsvc.logs.source import Source

_DECODER = msgspec.json.Decoder(Event)
_HEADER_TYPES = ("session.start", "session.journal_link")
_MESSAGE_TYPES = ("user.message", "assistant.message")
_USED_TYPES = {
    *_HEADER_TYPES,
    *_MESSAGE_TYPES,
    *("session.resume", "session.context_changed", "session.model_change", "session.usage_record", "session.shutdown"),
    *("tool.user_requested", "tool.execution_start", "tool.execution_complete", "permission.completed"),
    *("subagent.started", "skill.invoked", "system.notification", "hook.end", "abort"),
}


def recognises(record: dict[str, Any]) -> bool:
    return record.get("type") in (*_HEADER_TYPES, *_MESSAGE_TYPES) and isinstance(record.get("data"), dict)


def read(source: Source) -> Iterator[Session]:
    conversation, default_id = Conversation(), _get_default_id(source)
    seen_ids: set[str] = set()
    for event in source.records(_DECODER, _USED_TYPES):
        if event.type not in _USED_TYPES:
            source.ignored_records[event.type] += 1
            continue
        if event.type == "session.start" and conversation.header.session_id not in (None, event.data.session_id):
            yield from conversation.iter_sessions(default_id)
            conversation, seen_ids = Conversation(), set()
        if event.id in seen_ids or (event.checkpoint and event.type not in _HEADER_TYPES):
            continue
        if event.id:
            seen_ids.add(event.id)
        conversation.add_event(event)
    yield from conversation.iter_sessions(default_id)


def _get_default_id(source: Source) -> str:
    """Every session's file has the same name, in a directory that is named after the session."""
    directory_name = source.path.parent.name if source.path and source.stem == "events" else ""
    return directory_name or source.stem or "unnamed"
