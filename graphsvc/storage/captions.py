"""Builds captions for Neo4j Browser, which draws only their start and breaks lines only at spaces."""

import re

from graphsvc.domain.entities import Entity, EntityKind
from graphsvc.domain.ids import compute_content_id
from graphsvc.storage.properties import convert_to_datetime, format_caption

MAX_WORD_LENGTH = 12

_WORD_PART = re.compile(r"[^A-Za-z0-9]*(?:[A-Z]+[a-z0-9]*|[a-z0-9]+)[-_]?|.")
_CONVENTIONAL_DIRECTORIES = ("src", "lib")
_CONVENTIONAL_FILE_NAME = re.compile(r"(?i)(?:index|__init__|mod|lib|main|page|route|layout|readme|package|cargo)\.\w+")


def format_hashed_caption(identifier: str, text: str) -> str:
    """Prefix `text` with a short hash of `identifier`, because the texts of many nodes start with the same words."""
    return format_caption(f"#{compute_content_id(identifier)[:4]} {text}")


def format_event_caption(timestamp: float | None, identifier: str, text: str) -> str:
    """Return the UTC date of `timestamp`, followed by the hashed caption."""
    time = convert_to_datetime(timestamp)
    date = f"{time:%b} {time.day}" if time else ""
    return format_caption(f"{date} {format_hashed_caption(identifier, text)}")


def format_entity_caption(entity: Entity) -> str:
    """Start a path with its last segment, or with its directory if the file name is one that many directories have."""
    *directories, name = entity.name.strip("/").split("/")
    directories = [directory for directory in directories if directory not in _CONVENTIONAL_DIRECTORIES]
    parts = [name, *(f"{directory}/" for directory in reversed(directories))]
    if directories and _CONVENTIONAL_FILE_NAME.fullmatch(name):
        parts[:2] = parts[1], parts[0]
    if not directories and entity.project:
        parts.append(f"({entity.project})")
    caption = split_long_words(" ".join([parts[0], entity.qualifier, *parts[1:2]]))
    return format_hashed_caption(entity.key, caption) if entity.kind is EntityKind.FILE else caption


def split_long_words(text: str) -> str:
    """Insert spaces, at punctuation or a change of case, into each word that is too long for a line."""
    words = []
    for word in format_caption(text).split():
        words.append("")
        for part in _WORD_PART.findall(word):
            if words[-1] and len(words[-1] + part) > MAX_WORD_LENGTH:
                words.append("")
            words[-1] += part
    return " ".join(words)
