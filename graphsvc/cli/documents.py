"""Renders one document for the terminal or as Markdown, in which every string stays plain text."""

import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass

from graphsvc.cli.output import format_single_line

NON_TERMINAL_WIDTH = 120

_MARKDOWN_PUNCTUATION = re.compile(r"[\\`*_\[\]<>|~&$#!]")


class LogText(str):
    """Text from a log. Markdown shows it as code, since escaping does not stop links, mentions and emoji codes."""


@dataclass(frozen=True)
class Heading:
    text: str
    level: int = 2


@dataclass(frozen=True)
class Table:
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_column_count: int = 1
    """The number of leading columns that are aligned left and can wrap."""


type Block = Heading | Table | str
"""A string is a paragraph, and holds no text from a log."""


def format_markdown(blocks: Sequence[Block]) -> str:
    parts = []
    for block in blocks:
        match block:
            case Heading(text, level):
                parts.append(f"{'#' * level} {_escape_markdown(text)}")
            case Table(headings, rows, text_column_count):
                alignments = ["---" if index < text_column_count else "---:" for index in range(len(headings))]
                lines = [map(_format_cell, headings), alignments, *(map(_format_cell, row) for row in rows)]
                parts.append("\n".join(f"| {' | '.join(cells)} |" for cells in lines))
            case str():
                parts.append(block)
    return "\n\n".join(parts)


def _format_cell(text: str) -> str:
    line = format_single_line(text)
    if not isinstance(text, LogText) or not line:
        return line.replace("<", "&lt;")
    fence = "`" * (1 + max(map(len, re.findall("`+", line)), default=0))
    padding = " " if "`" in line or line.endswith("\\") else ""
    # Renderers disagree on whether a backslash escapes the backslash that escapes a pipe, so a space separates them.
    escaped = line.replace("\\|", "\\ |").replace("|", "\\|")
    return f"{fence}{padding}{escaped}{padding}{fence}"


def _escape_markdown(text: str) -> str:
    return _MARKDOWN_PUNCTUATION.sub(r"\\\g<0>", format_single_line(text))


def print_document(blocks: Sequence[Block]) -> None:
    from rich import box, table
    from rich.console import Console
    from rich.text import Text

    console = Console(width=None if sys.stdout.isatty() else NON_TERMINAL_WIDTH, highlight=False)
    for index, block in enumerate(blocks):
        if index and not isinstance(blocks[index - 1], Heading):
            console.print()
        match block:
            case Heading(text):
                console.print(Text(format_single_line(text), "bold"))
            case Table(headings, rows, text_column_count):
                grid = table.Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
                for heading in headings[:text_column_count]:
                    grid.add_column(heading, overflow="fold")
                for heading in headings[text_column_count:]:
                    grid.add_column(heading, justify="right", no_wrap=True)
                for row in rows:
                    grid.add_row(*(Text(format_single_line(cell)) for cell in row))
                console.print(grid)
            case str():
                console.print(Text(block))
