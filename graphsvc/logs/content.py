"""Message content in the shapes that most log formats share, and helpers to extract its text."""

import re
from typing import Any

import msgspec
from msgspec import Struct


class Block(Struct, gc=False):
    type: str = ""
    text: str | None = None
    id: str | None = None
    name: str | None = None
    input: Any = None
    tool_use_id: str | None = None
    content: Content = None
    is_error: bool | None = None


Content = str | list[Block | str] | dict[str, Any] | None


def extract_texts(content: Content) -> list[str]:
    """Return the text blocks of `content`, without reasoning. An object is serialized as JSON."""
    if isinstance(content, str):
        return [content]
    if isinstance(content, dict):
        return [msgspec.json.encode(content).decode()]
    return [text for part in content or () if (text := _get_visible_text(part)) is not None]


def extract_text(content: Content) -> str:
    return content if isinstance(content, str) else "\n".join(extract_texts(content))


def extract_blocks(content: Content) -> list[Block]:
    if isinstance(content, list):
        return [Block("text", part) if isinstance(part, str) else part for part in content]
    return [Block("text", text) for text in extract_texts(content)]


def extract_element(text: str, tag: str) -> str | None:
    """Return the stripped content of the first `<tag>` element in `text`, or None."""
    _, opening_tag, rest = text.partition(f"<{tag}>")
    return rest.partition(f"</{tag}>")[0].strip() if opening_tag else None


def remove_elements(text: str, opening_tag: re.Pattern[str]) -> str:
    """Remove the elements that start a line or directly follow a removed one. An unclosed one extends to the end.

    `opening_tag` matches an opening tag with its leading spaces, and its first group is the tag name.
    """
    if "<" not in text:
        return text.strip()
    kept_parts = []
    removed_end = position = 0
    while match := opening_tag.search(text, position):
        position = match.end()
        if match.start() != removed_end and text[match.start() - 1] != "\n":
            continue
        kept_parts.append(text[removed_end : match.start()])
        closing_tag = f"</{match[1]}>"
        end = text.find(closing_tag, match.end())
        removed_end = position = len(text) if end < 0 else end + len(closing_tag)
    return "".join([*kept_parts, text[removed_end:]]).strip()


def _get_visible_text(part: Block | str) -> str | None:
    if isinstance(part, str):
        return part
    return None if part.type.startswith(("reasoning", "thinking")) else part.text
