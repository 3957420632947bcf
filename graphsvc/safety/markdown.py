"""Sanitizes a line of Markdown for an agent, and keeps the commands in its code spans usable."""

import re
from collections.abc import Callable

from graphsvc.domain.warnings import flatten_text, replace_angle_brackets
from graphsvc.safety.injection import is_injection

_CLOSING_TAG = re.compile(r"</[\w:-]+ ?>")


def sanitize_markdown(
    text: str, escape_prose: Callable[[str], str] = str, escape_code: Callable[[str], str] = str
) -> str:
    """Return `text` as one printable line in which only code spans have angle brackets.

    `escape_prose` is applied outside code spans and `escape_code` inside them. If Markdown parsers could pair the
    backticks in another way, all of `text` is prose.
    """
    line = flatten_text(text)
    parts = line.split("`")
    if len(parts) % 2 == 0 or "``" in line or any(part.endswith("\\") for part in parts[:-1:2]):
        parts = [line]
    return "`".join(
        escape_code(_replace_tags(part)) if index % 2 else replace_angle_brackets(escape_prose(part))
        for index, part in enumerate(parts)
    )


def _replace_tags(code: str) -> str:
    """A client wraps the line in an element, so even a code span must not close one or imitate a role's marker."""
    if "<" in code and is_injection(code):
        return replace_angle_brackets(code)
    return _CLOSING_TAG.sub(lambda tag: replace_angle_brackets(tag[0]), code)
