"""Reads a Codex rollout file into one session, skipping history copied from a parent thread or another agent."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

import msgspec

from graphsvc.domain.sessions import Session
from graphsvc.logs.codex.prompts import IMPORTED_TURN_PREFIX
from graphsvc.logs.codex.records import Item, Line
from graphsvc.logs.codex.rollout import Rollout
from graphsvc.logs.source import Source

_DECODER = msgspec.json.Decoder(Line)
_WRAPPER_TYPES = ("response_item", "event_msg")
_USED_TYPES = ("session_meta", "turn_context", "token_usage_record", *_WRAPPER_TYPES)
_BARE_HEADER_KEYS = {"id", "timestamp", "instructions", "git"}
_THREAD_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def recognises(record: dict[str, Any]) -> bool:
    return (
        (record.get("type") in _USED_TYPES and "payload" in record)
        or record.get("record_type") == "state"
        or {"session", "items"} <= record.keys()
        or {"id", "timestamp"} <= record.keys() <= _BARE_HEADER_KEYS
    )


def read(source: Source) -> Iterator[Session]:
    lines = source.records(_DECODER, _USED_TYPES)
    first_line = next(lines, None)
    if first_line is None:
        return
    metadata = _get_metadata(first_line)
    thread_id = metadata.id or next(iter(_THREAD_ID.findall(source.stem)), None)
    if not thread_id:
        source.report_problem("neither the first record nor the file's name gives the thread's id")
        return
    rollout = Rollout(metadata, has_events=first_line.payload is not None)
    for item in first_line.items or ():
        rollout.add_item(item.type, item, None)
    start_ordinal = metadata.subagent_history_start_ordinal or 0
    is_imported = has_imported_turns = False
    for line in chain([first_line], lines):
        item = line.payload or line
        item_type = item.type if line.type in _WRAPPER_TYPES else line.type
        if line.ordinal is not None and line.ordinal < start_ordinal:
            rollout.skip_item(item_type, item)
            continue
        if item.turn_id:
            is_imported = item.turn_id.startswith(IMPORTED_TURN_PREFIX)
        if is_imported or not rollout.add_item(item_type, item, line.timestamp if line.payload else None):
            rollout.skip_item(item_type, item)
            source.ignored_records[item_type] += 1
        is_imported = is_imported and item_type != "task_complete"
        has_imported_turns |= is_imported
    session = rollout.finish(thread_id)
    if has_imported_turns and not session.turns:
        source.problems.append("this is Codex's copy of another agent's session; import that agent's log instead")
    yield session


def _get_metadata(first_line: Line) -> Item:
    """Return the thread's metadata from the first line, in any version of the format."""
    if first_line.type == "session_meta" and first_line.payload:
        return first_line.payload
    return first_line.session or (Item() if first_line.type else first_line)
