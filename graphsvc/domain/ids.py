"""Computes, classifies and resolves identifiers."""

import re
from collections.abc import Mapping

import msgspec
import xxhash

MIN_RANDOM_CHARACTERS = 16

_WORD = re.compile(r"(?<![A-Za-z0-9])(?:[a-z]{2,}+|[A-Z]{2,}+)?(?:[A-Z][a-z]{2,}+)*+(?![A-Za-z0-9])")
_SEPARATOR_OR_PADDING = re.compile(r"[^A-Za-z0-9]|(.)\1{3,}")
_encode = msgspec.json.Encoder(order="deterministic").encode


def compute_content_id(*parts: object) -> str:
    """Return a 20-digit hash of `parts` that is stable across machines and runs.


    The field names of a struct are hashed too, so renaming one changes the id.
    """
    return xxhash.xxh3_128_hexdigest(_encode(parts))[:20]


def is_globally_unique(identifier: str) -> bool:
    """Whether `identifier` looks randomly generated. Words, counters and padding (`functions.Bash:0`) do not count."""
    random_part = _SEPARATOR_OR_PADDING.sub("", _WORD.sub("", identifier))
    return len(random_part) >= MIN_RANDOM_CHARACTERS


def resolve_alias(name: str, aliases: Mapping[str, str]) -> str:
    """Follow `aliases` from `name` to the end of the chain. A cycle resolves to its smallest name."""
    visited = [name]
    while (name := aliases.get(name, name)) not in visited:
        visited.append(name)
    return min(visited[visited.index(name) :])
