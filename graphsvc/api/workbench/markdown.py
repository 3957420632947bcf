"""Renders the Markdown of a log as HTML that has no raw HTML, no link, no image and no heading element."""

import re
from collections.abc import Sequence
from functools import lru_cache

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup, escape

from graphsvc.safety.truncation import TRUNCATION_MARKER

CACHE_SIZE = 512
MAX_PARTIAL_LINE_LENGTH = 120

_CODE_SPAN = re.compile(r"`([^`]+)`")
_FENCE = re.compile(r"(?m)^\s*```")
_OMISSION = Markup('<p class="omission">The middle of this text is not stored.</p>')


def render_code_spans(text: str) -> Markup:
    """Escape `text` and convert its backtick spans to `<code>` elements."""
    return Markup(_CODE_SPAN.sub(r"<code>\1</code>", str(escape(text))))


@lru_cache(CACHE_SIZE)
def render_markdown(text: str) -> Markup:
    """If the middle of `text` was truncated, the two parts are rendered separately, without their partial words."""
    head, marker, tail = text.partition(TRUNCATION_MARKER)
    if not marker:
        return Markup(_parser.render(text))
    head, tail = _drop_partial_start(head[::-1])[::-1], _drop_partial_start(tail)
    # An odd number of fences means that `tail` starts inside a code block.
    tail = f"```\n{tail}" if len(_FENCE.findall(tail)) % 2 else tail
    return Markup(_parser.render(head)) + _OMISSION + Markup(_parser.render(tail))


def _drop_partial_start(text: str) -> str:
    """Drop the first line of `text` if that is short, and otherwise its first word."""
    start = text[:MAX_PARTIAL_LINE_LENGTH]
    return text[start.find("\n" if "\n" in start else " ") + 1 :]


def _render_link_start(_renderer: object, tokens: Sequence[Token], index: int, *_: object) -> str:
    return f'<span class="reference" title="{escape(tokens[index].attrGet("href"))}">'


def _create_parser() -> MarkdownIt:
    # A reference definition would be hidden text, and a cell's alignment would be an inline style.
    parser = MarkdownIt("js-default", {"html": False, "breaks": True}).disable(["image", "reference"])
    parser.add_render_rule("link_open", _render_link_start)
    for token_type, html in {
        "link_close": "</span>",
        "heading_open": "<p><strong>",
        "heading_close": "</strong></p>",
        "th_open": "<th>",
        "td_open": "<td>",
    }.items():
        parser.add_render_rule(token_type, lambda *_, html=html: html)
    return parser


_parser = _create_parser()
