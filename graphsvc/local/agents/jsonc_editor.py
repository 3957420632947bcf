"""Edits JSON text that may have comments, preserving the formatting and comments of everything that is unchanged."""

import json
import re
from typing import Any, NamedTuple

_STRING_OR_COMMENT = re.compile(r'"(?:[^"\\\n]|\\.)*+"|(//[^\n]*|/\*(?s:.*?)\*/)')
_SEPARATOR = re.compile(r"[\s,:]*")
_INDENT = re.compile(r"[ \t]*")
_FIRST_INDENT = re.compile(r'^[ \t]+(?=")', re.M)
_DECODER = json.JSONDecoder()


class _Member(NamedTuple):
    """A member of an object or an item of an array, with its offsets in the text."""

    key: Any
    """The name in an object, or the index in an array."""
    value: Any
    start: int
    value_start: int
    end: int


def mask_comments(text: str) -> str:
    """Return `text` with its comments replaced by spaces, so that offsets and line numbers are unchanged."""
    return _STRING_OR_COMMENT.sub(lambda match: re.sub(r".", " ", match[0]) if match[1] else match[0], text)


def update_json_text(text: str, value: object) -> str:
    """Return `text`, edited as little as possible so that it parses to `value`."""
    return _JsonEditor(text).render_document(value)


class _JsonEditor:
    def __init__(self, text: str) -> None:
        self._text = text
        self._masked_text = mask_comments(text)
        first_indent = _FIRST_INDENT.search(self._masked_text)
        self._indent_unit = first_indent[0] if first_indent else "  "

    def render_document(self, value: object) -> str:
        start, end = self._skip_separators(0), len(self._masked_text.rstrip())
        return self._text[:start] + self._render_value(start, value) + self._text[end:]

    def _render_value(self, start: int, new: Any) -> str:
        """Return the text for `new`, reusing the unchanged parts of the value at offset `start`."""
        old, end = _DECODER.raw_decode(self._masked_text, start)
        if old == new:
            return self._text[start:end]
        if type(old) is type(new) and isinstance(new, dict | list):
            return self._text[start] + self._render_members(start, end - 1, new) + self._text[end - 1]
        return self._serialize_value(new, self._get_line_indent(start))

    def _render_members(self, opening_index: int, closing_index: int, new: dict[str, Any] | list[Any]) -> str:
        """Return the text between the brackets at `opening_index` and `closing_index`, edited to hold `new`.

        Comments before a removed member are kept. Of duplicate keys, only the last is edited.
        """
        members = self._parse_members(opening_index, closing_index)
        new_values: dict[Any, Any] = (
            new if isinstance(new, dict) else _align_items([member.value for member in members], new)
        )
        last_member_by_key = {member.key: member for member in members}
        parts, comments, position = [], "", opening_index + 1
        for member in members:
            gap, position = self._get_gap_text(position, member.start), member.end
            if member.key not in new_values:
                comments += gap.rstrip()
                continue
            value = new_values[member.key] if last_member_by_key[member.key] is member else member.value
            name = self._text[member.start : member.value_start]
            parts.append(comments + gap + name + self._render_value(member.value_start, value))
            comments = ""
        tail = self._text[position:closing_index]
        comments += tail.rstrip()
        indent = self._get_line_indent(opening_index) + self._indent_unit
        for key in [key for key in new_values if key not in last_member_by_key]:
            name = f"{json.dumps(key)}: " if isinstance(new, dict) else ""
            parts.append(f"{comments}\n{indent}{name}{self._serialize_value(new_values[key], indent)}")
            comments = ""
        ending = tail[len(tail.rstrip()) :] if members else "\n" + self._get_line_indent(opening_index)
        return ",".join(parts) + comments + ending if parts or comments else ""

    def _parse_members(self, opening_index: int, closing_index: int) -> list[_Member]:
        members: list[_Member] = []
        end = opening_index + 1
        while (start := self._skip_separators(end)) < closing_index:
            key, value_start = len(members), start
            if self._masked_text[opening_index] == "{":
                key, after_key = _DECODER.raw_decode(self._masked_text, start)
                value_start = self._skip_separators(after_key)
            value, end = _DECODER.raw_decode(self._masked_text, value_start)
            members.append(_Member(key, value, start, value_start, end))
        return members

    def _get_gap_text(self, start: int, end: int) -> str:
        """Return the whitespace and comments between two members, without their comma."""
        comma_index = self._masked_text.find(",", start, end)
        return (
            self._text[start:end]
            if comma_index < 0
            else self._text[start:comma_index] + self._text[comma_index + 1 : end]
        )

    def _serialize_value(self, value: object, indent: str) -> str:
        return json.dumps(value, indent=self._indent_unit, ensure_ascii=False).replace("\n", "\n" + indent)

    def _skip_separators(self, position: int) -> int:
        return next(_SEPARATOR.finditer(self._masked_text, position)).end()

    def _get_line_indent(self, position: int) -> str:
        return next(_INDENT.finditer(self._text, self._text.rfind("\n", 0, position) + 1))[0]


def _align_items(old_items: list[Any], new_items: list[Any]) -> dict[int, Any]:
    """Map each of `new_items` to the index of the old item whose text it replaces. Added items get later indexes."""
    items_by_index: dict[int, Any] = {}
    old_index = 0
    for new_index, item in enumerate(new_items):
        removed_count = len(old_items) - old_index - (len(new_items) - new_index)
        if item in (candidates := old_items[old_index : old_index + max(removed_count, 0) + 1]):
            old_index += candidates.index(item)
        items_by_index[old_index] = item
        old_index += 1
    return items_by_index
