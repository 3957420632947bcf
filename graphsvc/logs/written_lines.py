"""Extracts the lines of prose in an agent's main instruction files and memory notes, and those that a call adds."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

from graphsvc.domain.display import remove_graphsvc_output
from graphsvc.domain.instructions import (
    BEGIN_MARKER,
    END_MARKER,
    MAX_QUOTE_LENGTH,
    is_main_instruction_file,
    is_memory_file,
)

MIN_LINE_BYTES = 15
GEMINI_MEMORY_PATH = "~/.gemini/memory/saved.md"
"""Stands for the file that Gemini CLI's `save_memory` tool writes, which its log does not name."""

_NEW_TEXT_KEYS = ("content", "contents", "file_text", "new_string", "newString", "new_str", "newText", "insert_text")
_OLD_TEXT_KEYS = ("old_string", "oldString", "old_str", "oldText")
_IGNORED_BLOCK = re.compile(
    rf"{BEGIN_MARKER}.*?(?:{END_MARKER}|\Z)|^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)|\A---\n.*?\n---\n",
    re.DOTALL | re.MULTILINE,
)
_LIST_MARKER = re.compile(r"\A(?:[-*+>]|\d+[.)])\s+")
_PATCH_FILE = re.compile(r"^\*\*\* (?:Add|Update) File: ([^\r\n]+)\r?\n", re.MULTILINE)
_REDIRECTION = r"(?:>>?|\btee(?: -a)?) *[\"']?(?P<path>[^\s\"'<>|;&]{1,500}\.md)[\"']?"
_HEREDOC_START = r"<<-? *[\"']?(?P<end>\w+)[\"']?"
_HEREDOC_BODY = r"[^\n]{0,200}\n(?P<text>.*?)(?:\n[ \t]*(?P=end)\b|\Z)"
_SHELL_WRITES = [
    re.compile(pattern, re.DOTALL)
    for pattern in (
        rf"{_REDIRECTION} *{_HEREDOC_START}{_HEREDOC_BODY}",
        rf"{_HEREDOC_START}[ |]*{_REDIRECTION}{_HEREDOC_BODY}",
        rf"\b(?:echo|printf) (?:-\w+ )?(?P<quote>[\"'])(?P<text>(?:(?!(?P=quote)).){{1,2000}})(?P=quote)"
        rf"[ |]*{_REDIRECTION}",
    )
]

type AddedLines = tuple[tuple[str, tuple[str, ...]], ...]
"""(path, lines) for each file."""


@lru_cache(maxsize=64)
def extract_prose_lines(text: str) -> tuple[str, ...]:
    """Return the distinct lines of the Markdown `text`, without headings, tables, code and graphsvc's own output."""
    # An excerpt of a file can start inside the block of exported rules.
    if END_MARKER in text and BEGIN_MARKER not in text:
        text = text.partition(END_MARKER)[2]
    prose = _IGNORED_BLOCK.sub("", remove_graphsvc_output(text))
    lines = (_LIST_MARKER.sub("", line.strip()).replace("**", "") for line in prose.splitlines())
    return tuple(
        dict.fromkeys(
            line
            for line in lines
            if line[:1] not in "#|<" and not line.endswith(":") and len(line.encode()) >= MIN_LINE_BYTES
            if len(line) <= 4 * MAX_QUOTE_LENGTH and (line.count(" ") > 1 or not line.isascii())
        )
    )


def extract_edited_lines(paths: tuple[str, ...], arguments: Mapping[str, Any]) -> AddedLines:
    """Return what a file tool with `arguments` adds."""
    if len(paths) != 1 or not _is_tracked(paths[0]):
        return ()
    edits = arguments["edits"] if isinstance(arguments.get("edits"), list) else [arguments]
    new_text, old_text = (
        "\n".join(
            text for edit in edits if isinstance(edit, dict) for text in map(edit.get, keys) if isinstance(text, str)
        )
        for keys in (_NEW_TEXT_KEYS, _OLD_TEXT_KEYS)
    )
    old_lines = set(extract_prose_lines(old_text))
    return ((paths[0], tuple(line for line in extract_prose_lines(new_text) if line not in old_lines)),)


def extract_patched_lines(paths: tuple[str, ...], patch: str) -> AddedLines:
    if not any(map(_is_tracked, paths)):
        return ()
    sections = _PATCH_FILE.split(patch)
    return tuple(
        (path, extract_prose_lines("\n".join(line[1:] for line in body.splitlines() if line.startswith("+"))))
        for path, body in zip(sections[1::2], sections[2::2], strict=True)
        if _is_tracked(path)
    )


def extract_redirected_lines(command: str) -> AddedLines:
    """Return what `command` writes with a here-document, `echo` or `printf`."""
    return tuple(_iterate_redirected_lines(command)) if ".md" in command else ()


def extract_saved_memory(tool: str, arguments: Mapping[str, Any]) -> AddedLines:
    fact = arguments.get("fact") if tool == "save_memory" else None
    return ((GEMINI_MEMORY_PATH, extract_prose_lines(fact)),) if isinstance(fact, str) else ()


def _iterate_redirected_lines(command: str) -> Iterator[tuple[str, tuple[str, ...]]]:
    for pattern in _SHELL_WRITES:
        for match in pattern.finditer(command):
            if _is_tracked(match["path"]):
                yield match["path"], extract_prose_lines(match["text"].replace("\\n", "\n"))


def _is_tracked(path: str) -> bool:
    return is_main_instruction_file(path) or is_memory_file(path)
