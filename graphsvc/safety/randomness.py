"""Detects generated values (keys, passwords, UUIDs) by their characters alone, for secrets that redaction missed."""

import re
from functools import lru_cache

_MIN_LENGTH = 8
_MIN_HEX_LENGTH = 16
"""Shorter hexadecimal strings are abbreviated commit and container ids."""
_MIN_SEGMENT_COUNT = 5
_MAX_WORD_RATIO = 0.5
_MIN_LONG_LENGTH = 20
_MAX_LONG_MEAN_SEGMENT_LENGTH = 2.6

_CANDIDATE = re.compile(
    r"(?P<digest>\bsha(?:256|512)[:-][\w+/]+)"
    r"|(?P<uuid>(?i:\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b))"
    rf"|[A-Za-z0-9](?:(?!@sha)[A-Za-z0-9!#$&*+@^]){{{_MIN_LENGTH - 1},}}"
)
_ALPHANUMERIC = re.compile(r"[A-Za-z0-9]+")
_HEX = re.compile(r"(?:0x)?(?:[0-9a-f]+|[0-9A-F]+)")
_SEGMENT = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_WORD = re.compile(r"(?i)(?=.*[aeiouy])(?!.*[^aeiouy]{5})(?!.*q[^ul])[a-z]{3,}|https?|html")


def contains_random_value(text: str) -> bool:
    return any(map(_is_random_match, _CANDIDATE.finditer(text)))


def replace_random_values(text: str, replacement: str) -> str:
    return _CANDIDATE.sub(lambda match: replacement if _is_random_match(match) else match[0], text)


def _is_random_match(match: re.Match[str]) -> bool:
    if match.lastgroup:
        return match.lastgroup == "uuid"
    return _is_random_token(match[0][:200])


@lru_cache(maxsize=8192)
def _is_random_token(token: str) -> bool:
    parts = _ALPHANUMERIC.findall(token)
    if len(parts) > 1 and all(re.search(pattern, token) for pattern in ("[a-z]", "[A-Z]", r"\d")):
        parts.append("".join(parts))
    return any(map(_is_random_alphanumeric, parts))


def _is_random_alphanumeric(value: str) -> bool:
    """Identifiers split into a few pronounceable segments at case and digit boundaries, and generated values do not."""
    if len(value) < _MIN_LENGTH or value.isdigit():
        return False
    if _HEX.fullmatch(value):
        return len(value) >= _MIN_HEX_LENGTH
    segments = _SEGMENT.findall(value)
    word_ratio = sum(len(segment) for segment in segments if _WORD.fullmatch(segment)) / len(value)
    if len(value) >= _MIN_LONG_LENGTH:
        return word_ratio < _MAX_WORD_RATIO or len(value) / len(segments) < _MAX_LONG_MEAN_SEGMENT_LENGTH
    return len(segments) >= _MIN_SEGMENT_COUNT and word_ratio < _MAX_WORD_RATIO
