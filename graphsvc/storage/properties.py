"""Converts domain values to Neo4j property values."""

import unicodedata
from datetime import UTC, datetime
from typing import Any

import msgspec
from neo4j.time import DateTime

from graphsvc.domain.ids import compute_content_id

CAPTION_LENGTH = 60
MAX_COMMAND_LENGTH = 400
# Neo4j refuses to index a long value, and fails its whole batch.
INDEXED_LENGTH = 500


def convert_to_datetime(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(round(seconds, 3), UTC)


def format_iso_timestamp(seconds: float | None) -> str | None:
    """Return `seconds` as ISO 8601 text for Cypher's `datetime()`. In bulk, this is faster than sending datetimes."""
    return time.isoformat() if (time := convert_to_datetime(seconds)) else None


def convert_value[T](value: object, value_type: type[T]) -> T:
    """Convert a value from a query result to `value_type`, ignoring properties that `value_type` does not declare."""
    return msgspec.convert(_convert_native_times(value), value_type)


def _convert_native_times(value: object) -> object:
    if isinstance(value, DateTime):
        return value.to_native()
    if isinstance(value, dict):
        return {key: _convert_native_times(item) for key, item in value.items()}
    # A list property holds values of one type, so its first item tells whether any needs converting.
    if isinstance(value, list) and value and isinstance(value[0], dict | DateTime):
        return list(map(_convert_native_times, value))
    return value


def format_caption(text: str) -> str:
    """Return `text` as one line of at most `CAPTION_LENGTH` characters, for a node's `name`."""
    line = " ".join(text[: 4 * CAPTION_LENGTH].split())
    return line if len(line) <= CAPTION_LENGTH else line[: CAPTION_LENGTH - 1] + "…"


def compute_entity_id(key: str) -> str:
    return compute_content_id(key)


def casefold_name(name: str) -> str:
    return unicodedata.normalize("NFC", name.casefold())[:INDEXED_LENGTH]


def build_derived_row(node_id: str, **content: object) -> dict[str, Any]:
    """Return a write query's row for `node_id`, with a digest of `content` for change detection."""
    return {"id": node_id, "digest": compute_content_id(content), **content}
