"""Extracts the commands and prose of the instruction files (AGENTS.md, SKILL.md) that an agent was given or read.

`after_calls` is the number of calls that the turn had made when the agent saw the file.
"""

import posixpath
import re
from collections.abc import Iterator
from functools import lru_cache

from graphsvc.domain.instructions import find_quoted_commands, is_instruction_file, is_main_instruction_file
from graphsvc.domain.sessions import Instructions
from graphsvc.logs.content import extract_element
from graphsvc.logs.written_lines import extract_prose_lines

_CLAUDE_SKILL_PREFIX = "Base directory for this skill: "
_CODEX_AGENTS_PREFIX = "# AGENTS.md instructions for "
# Some versions of Codex append their own list of skills to the file's text.
_CODEX_AGENTS_END = re.compile(r"</INSTRUCTIONS>|\n## Skills\nA skill is ")
_LINE_NUMBER = re.compile(r"^ *\d+(?:\t|→|: |\| )", re.MULTILINE)
_PRINT_COMMAND = re.compile(r"(?:^|[;&\n]) *(?:cat|sed|head|tail|nl|bat|Get-Content) ([^;&|\n]+)")
_WORD = re.compile(r"'([^']*)'|\"([^\"]*)\"|(\S+)")
_LETTER = re.compile(r"[A-Za-z]")
_FRONT_MATTER = re.compile(r"^---\r?\nname: *[\"']?([\w:-]+)", re.MULTILINE)


def extract_injected_instructions(text: str, after_calls: int) -> Iterator[Instructions]:
    """Yield the instructions in `text`, a user message that the harness injected."""
    if text.startswith(_CLAUDE_SKILL_PREFIX):
        directory, _, body = text.removeprefix(_CLAUDE_SKILL_PREFIX).partition("\n")
        yield from extract_instructions(f"{directory.strip()}/SKILL.md", body, after_calls)
    elif text.startswith(_CODEX_AGENTS_PREFIX):
        directory, _, body = text.removeprefix(_CODEX_AGENTS_PREFIX).partition("\n")
        body = _CODEX_AGENTS_END.split(body, maxsplit=1)[0]
        yield from extract_instructions(f"{directory.strip()}/AGENTS.md", body, after_calls)
    elif text.startswith("<skill>"):
        yield from extract_instructions(extract_element(text, "path") or "", text, after_calls)


def extract_read_instructions(
    command: str | None, paths: tuple[str, ...], output: str, after_calls: int
) -> Iterator[Instructions]:
    """Yield the instructions in the `output` of a call that printed or read files.

    If it printed several, only skills can be delimited, by their front matter, and only if no other file follows.
    """
    files = _find_printed_files(command) if command else list(paths)
    if len(files) == 1:
        yield from extract_instructions(files[0], output, after_calls)
        return
    skill_paths = {posixpath.basename(file.removesuffix("/SKILL.md")): file for file in files if "/SKILL.md" in file}
    sections = _FRONT_MATTER.split(output) if skill_paths else []
    for name, body in zip(sections[1::2], sections[2::2], strict=True):
        if skill_path := skill_paths.get(name):
            later_files = files[files.index(skill_path) :]
            if all(file in skill_paths.values() for file in later_files):
                yield from extract_instructions(skill_path, body, after_calls)


def _find_printed_files(command: str) -> list[str]:
    """Return the file operands of `cat`, `sed` and similar commands, without options, `1,5p` or `2>` redirects."""
    words = ("".join(parts) for operands in _PRINT_COMMAND.findall(command) for parts in _WORD.findall(operands))
    return list(dict.fromkeys(word for word in words if _LETTER.search(word.removesuffix("p")) and word[0] not in "-2"))


def extract_instructions(path: str, text: str, after_calls: int) -> Iterator[Instructions]:
    if not is_instruction_file(path):
        return
    commands = _extract_commands(path, text)
    lines = extract_prose_lines(_LINE_NUMBER.sub("", text)) if is_main_instruction_file(path) else ()
    if commands or lines:
        yield Instructions(path, commands, after_calls, lines)


@lru_cache(maxsize=64)
def _extract_commands(path: str, text: str) -> tuple[str, ...]:
    """Return the distinct commands that `text` quotes. Cached, since a project's sessions load the same files."""
    lines = _LINE_NUMBER.sub("", text).split("\n")
    return tuple(dict.fromkeys(match[1] for _, match in find_quoted_commands(path, lines)))
