"""Normalizes a model span's messages to `{role, parts}`, from current attributes, legacy attributes or events."""

import re
from collections import defaultdict
from typing import Any

from graphsvc.logs.decoding import parse_embedded_json
from graphsvc.logs.otel.spans import Span
from graphsvc.logs.results import extract_result_text

type Fields = dict[str, Any]

_INDEXED_KEY = re.compile(r"(\d{1,6})\.(.+)")
_ROLE_BY_EVENT_NAME = {f"gen_ai.{role}.message": role for role in ("user", "assistant", "tool")}


def extract_input_messages(span: Span) -> list[Fields]:
    events = [{"role": _ROLE_BY_EVENT_NAME[name], **body} for name, body in span.events if name in _ROLE_BY_EVENT_NAME]
    return _extract_messages(span.attributes, "gen_ai.input.messages", "gen_ai.prompt", "user", events)


def extract_output_messages(span: Span) -> list[Fields]:
    choices = [body.get("message", body) for name, body in span.events if name == "gen_ai.choice"]
    events = [message for choice in choices for message in _parse_objects(choice) or [{"content": choice}]]
    return _extract_messages(span.attributes, "gen_ai.output.messages", "gen_ai.completion", "assistant", events)


def filter_parts(messages: list[Fields], part_type: str) -> list[Fields]:
    return [part for message in messages for part in message["parts"] if part.get("type") == part_type]


def join_text_parts(messages: list[Fields]) -> str:
    return "\n".join(str(part.get("content") or "") for part in filter_parts(messages, "text")).strip()


def _extract_messages(
    attributes: Fields, name: str, legacy_name: str, default_role: str, events: list[Fields]
) -> list[Fields]:
    value = attributes.get(name) or attributes.get(legacy_name)
    messages = (
        (_parse_objects(value) or [{"content": value}])
        if value
        else (_group_indexed_fields(attributes, f"{legacy_name}.") or events)
    )
    return [
        {
            "role": message.get("role", default_role),
            "parts": _parse_objects(message.get("parts")) or _convert_legacy_message(message),
        }
        for message in messages
    ]


def _convert_legacy_message(message: Fields) -> list[Fields]:
    """Return the parts of a `message` that has `content` and `tool_calls` instead of `parts`."""
    content = message.get("content")
    if message.get("role") == "tool":
        return [
            {"type": "tool_call_response", "id": message.get("tool_call_id", message.get("id")), "response": content}
        ]
    calls = _parse_objects(message.get("tool_calls")) or _group_indexed_fields(message, "tool_calls.")
    call_parts = [call | next(iter(_parse_objects(call.get("function"))), {}) | {"type": "tool_call"} for call in calls]
    return [{"type": "text", "content": extract_result_text(content)}, *call_parts]


def _group_indexed_fields(fields: Fields, prefix: str) -> list[Fields]:
    """Convert flattened keys such as `{prefix}0.role` into a list of objects, ordered by index."""
    groups: defaultdict[int, Fields] = defaultdict(dict)
    for key, value in fields.items():
        if key.startswith(prefix) and (match := _INDEXED_KEY.fullmatch(key, len(prefix))):
            groups[int(match[1])][match[2]] = value
    return [groups[index] for index in sorted(groups)]


def _parse_objects(value: Any) -> list[Fields]:
    """Return the objects in `value`, which is an object, an array, or either as a JSON string."""
    value = parse_embedded_json(value) if isinstance(value, str) else value
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, dict)]
