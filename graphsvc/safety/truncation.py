"""Truncates text to a length limit without leaving part of a secret at the cut."""

from collections.abc import Callable
from typing import NamedTuple

from graphsvc.safety.redaction import redact

TRUNCATION_MARKER = "\n[…]\n"

_NARROW_MARGIN = 300
_WIDE_MARGIN = 3500
"""More than a private key of 4,096 bits."""
_DISTANT_INDICATORS = ("PRIVATE KEY", "kind: Secret", 'variable "')
"""These mark a value as a secret although it may be more than `_NARROW_MARGIN` characters away."""


class LengthLimit(NamedTuple):
    """The maximum number of characters to keep, and the fraction of them taken from the start of the text."""

    length: int
    head_ratio: float


def sanitize_text(text: str, limit: LengthLimit, redact_text: Callable[[str], str] = redact) -> str:
    """Redact `text`, then replace its middle to fit `limit`. In the other order, a partial secret would be missed."""
    text = _redact_both_ends(text, limit, redact_text) if len(text) > limit.length else redact_text(text)
    kept_length = limit.length - len(TRUNCATION_MARKER)
    while len(text) > limit.length:
        head_length = int(kept_length * limit.head_ratio)
        # Truncation can create a new match, whose marker may be longer than the text that it replaces.
        text = redact_text(text[:head_length] + TRUNCATION_MARKER + text[len(text) - (kept_length - head_length) :])
        kept_length = kept_length * 9 // 10
    return text


def _redact_both_ends(text: str, limit: LengthLimit, redact_text: Callable[[str], str]) -> str:
    """Return the redacted parts of `text` that `limit` keeps, with a margin. Most texts need only the narrow margin."""
    wide_excerpt = _drop_middle_lines(text, limit, _WIDE_MARGIN)
    narrow_excerpt = _drop_middle_lines(text, limit, _NARROW_MARGIN)
    if any(map(wide_excerpt.__contains__, _DISTANT_INDICATORS)) or redact_text(narrow_excerpt) != narrow_excerpt:
        return redact_text(wide_excerpt)
    return narrow_excerpt


def _drop_middle_lines(text: str, limit: LengthLimit, margin: int) -> str:
    """Drop the lines more than `margin` characters from the parts that will be kept, so that they are not scanned."""
    head_length = int(limit.length * limit.head_ratio)
    head_end = text.find("\n", head_length + margin)
    tail_start = text.rfind("\n", 0, max(len(text) - (limit.length - head_length) - margin, 0))
    return text[:head_end] + TRUNCATION_MARKER + text[tail_start + 1 :] if 0 <= head_end < tail_start else text
