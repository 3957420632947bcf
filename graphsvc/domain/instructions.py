"""Recognizes agents' instruction files, such as `AGENTS.md` and skills, and finds the commands that they quote."""

import posixpath
import re
from collections.abc import Iterator
from functools import lru_cache

MAX_QUOTE_LENGTH = 300
BEGIN_MARKER, END_MARKER = "<!-- graphsvc:begin -->", "<!-- graphsvc:end -->"
"""They enclose the block that `graphsvc rules export` writes."""

_SCRIPT = re.compile(r"(?:^|/)skills/(?:[^/]+/){1,3}scripts/[^/]+\.(?:sh|bash|zsh|py|js|mjs|ts|rb)\Z")
_DOCUMENT = re.compile(
    r"(?:^|/)(?:(?:SKILL|AGENTS?|CLAUDE|GEMINI|QWEN)(?:\.local|\.override)?\.md|copilot-instructions\.md"
    r"|\.(?:cursor|windsurf|cline)rules"
    r"|\.(?:claude|codex|gemini|cursor|agents|opencode|github|windsurf)/(?:.+/)?"
    r"(?:commands?|prompts|rules|agents|instructions|skills)/.+\.mdc?)\Z"
)
_MAIN_DOCUMENT = re.compile(r"(?:^|[/\\])(?:AGENTS|CLAUDE|GEMINI)(?:\.local|\.override)?\.md\Z")
_MEMORY_NOTE = re.compile(
    r"(?:\A/memories|(?:^|/)\.?(?:claude|codex|gemini)[\w-]*/(?:projects/[^/]+/)?memor(?:y|ies))/.+\.md\Z"
)
_FENCE = re.compile(r"\s*(?:```|~~~)")
_CODE_SPAN = re.compile(r"`([^`]+)`")
_WHOLE_LINE = re.compile(r"^\s*+(?:\$ )?(\S.*?)(?<=\S)(?:\s++#.*|\s*+\\)?\s*+$")
_COMMAND = re.compile(r"[\w./~$\"][^\s:]* +\S.*")
# A line with one of these words quotes a command in order to advise against it.
_NEGATIVE_ADVICE = re.compile(r"(?i)\b(?:never|avoid|don['\u2019]t|do not|instead of|rather than|deprecated|wrong)\b")


@lru_cache(maxsize=4096)
def is_instruction_file(path: str) -> bool:
    path = posixpath.normpath(path.replace("\\", "/"))
    return path.isprintable() and bool(_DOCUMENT.search(path) or _SCRIPT.search(path))


def is_main_instruction_file(path: str) -> bool:
    """Whether an agent loads the file at `path` in every session."""
    return path.endswith(".md") and _MAIN_DOCUMENT.search(path) is not None


def is_memory_file(path: str) -> bool:
    return path.endswith(".md") and _MEMORY_NOTE.search(path.replace("\\", "/")) is not None


def find_quoted_commands(path: str, lines: list[str]) -> Iterator[tuple[int, re.Match[str]]]:
    """Yield the line index and the match of each command in the file at `path`. Group 1 is the command."""
    is_script, file_name = bool(_SCRIPT.search(path)), posixpath.basename(path)
    is_fenced = False
    for index, line in enumerate(lines):
        if _FENCE.match(line):
            is_fenced = not is_fenced
        elif len(line) <= 4 * MAX_QUOTE_LENGTH:
            is_code = (file_name.endswith("sh") or file_name in line) if is_script else is_fenced
            matches = [
                match
                for match in (_WHOLE_LINE if is_code else _CODE_SPAN).finditer(line)
                if len(match[1]) <= MAX_QUOTE_LENGTH and _COMMAND.fullmatch(match[1])
            ]
            if matches and not _NEGATIVE_ADVICE.search(line):
                yield from ((index, match) for match in matches)
