"""Removes envelopes from a model's reply. An envelope is a JSON body between one of the tag pairs in `TAGS`."""

import re

TAGS = {f"<{name}>": f"</{name}>" for name in ("MEMORY_EXTRACT", "GRAPH_OPERATIONS")}
MAX_BODY_LENGTH = 65_536

_OPENING_TAG = re.compile("|".join(TAGS))
_MAX_OPENING_TAG_LENGTH = max(map(len, TAGS))
_STARTS_AS_JSON = re.compile(r"\s*\{")


class EnvelopeFilter:
    """A streaming filter for one reply. The result does not depend on how the reply is split into chunks.

    An opening tag that is not closed within `max_body_length` characters is ordinary text.
    """

    def __init__(self, max_body_length: int = MAX_BODY_LENGTH) -> None:
        self.held = ""
        """Buffered text that may be part of an envelope."""
        self.unclosed = 0
        """The number of opening tags that were passed through as text."""
        self._max_body_length = max_body_length
        # For each tag, the offset in `held` before which it has no closing tag. This keeps the search linear.
        self._search_offsets = dict.fromkeys(TAGS, 0)

    def feed(self, chunk: str, *, last: bool = False) -> tuple[str, list[str]]:
        """Return the text that can be displayed now, and the bodies of the envelopes that `chunk` closed.

        Pass `last=True` with the final chunk to flush the buffer.
        """
        text, position = self.held + chunk, 0
        visible_parts: list[str] = []
        bodies: list[str] = []
        while match := _OPENING_TAG.search(text, position):
            tag, body_start = match[0], match.end()
            search_end = body_start + self._max_body_length + len(TAGS[tag])
            body_end = self._find_closing_tag(text, tag, body_start, search_end)
            if body_end < 0 and len(text) < search_end and not last:
                buffer_start = match.start()
                break
            if body_end < 0 or _is_tag_mention(text, tag, body_start, body_end):
                self.unclosed += 1
                visible_parts.append(text[position:body_start])
                position = body_start
            else:
                visible_parts.append(text[position : match.start()])
                bodies.append(text[body_start:body_end])
                position = body_end + len(TAGS[tag])
        else:
            buffer_start = len(text) if last else _find_partial_tag(text, position)
        self.held = text[buffer_start:]
        self._search_offsets = {tag: offset - buffer_start for tag, offset in self._search_offsets.items()}
        return "".join(visible_parts) + text[position:buffer_start], bodies

    def _find_closing_tag(self, text: str, tag: str, body_start: int, search_end: int) -> int:
        """Return the index of the closing tag of `tag` in `text[body_start:search_end]`, or -1."""
        body_end = text.find(TAGS[tag], max(body_start, self._search_offsets[tag]), search_end)
        self._search_offsets[tag] = body_end if body_end >= 0 else min(len(text), search_end) - len(TAGS[tag])
        return body_end


def without_envelopes(reply: str) -> tuple[str, list[str]]:
    """Return a complete `reply` with its envelopes removed, and the bodies of those envelopes."""
    return EnvelopeFilter().feed(reply, last=True)


def _is_tag_mention(text: str, tag: str, body_start: int, body_end: int) -> bool:
    """Return whether `tag` is only mentioned in prose: no JSON follows it, and it opens again before it closes."""
    return not _STARTS_AS_JSON.match(text, body_start) and text.find(tag, body_start, body_end) >= 0


def _find_partial_tag(text: str, position: int) -> int:
    """Return the index of an incomplete opening tag at the end of `text`, from `position` on, or `len(text)`."""
    tag_start = text.rfind("<", max(position, len(text) - _MAX_OPENING_TAG_LENGTH))
    return tag_start if tag_start >= 0 and any(tag.startswith(text[tag_start:]) for tag in TAGS) else len(text)
