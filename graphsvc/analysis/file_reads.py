"""Finds the files of the checkout that a step reads or searches. Unlike changed files, they are not entities."""

import posixpath
import re
from collections.abc import Iterable

from graphsvc.analysis.projects.workspace_paths import Workspace
from graphsvc.domain.steps import Command

MAX_PATHS = 50

_PLAIN_READERS = frozenset(("cat", "head", "tail", "nl", "less", "more", "bat", "wc", "diff", "Get-Content"))
_PATTERN_READERS = frozenset(("sed", "awk", "grep", "rg", "jq"))
"""Their first operand is a script or a pattern."""
_NOT_A_PATH = re.compile(r"^\+|[*?$|\n]")


def list_command_read_paths(command: Command, workspace: Workspace, cwd: str | None) -> tuple[str, ...]:
    program = command.words[0]
    if program not in _PLAIN_READERS and program not in _PATTERN_READERS:
        return ()
    operands = [word for word in command.words[1:] if not word.startswith("-") and not word.isdigit()]
    paths = (word for word in operands[program in _PATTERN_READERS :][:MAX_PATHS] if not _NOT_A_PATH.search(word))
    return list_relative_paths(paths, workspace, posixpath.join(cwd or "", command.directory))


def list_relative_paths(paths: Iterable[str], workspace: Workspace, directory: str | None) -> tuple[str, ...]:
    """Return those of `paths` that are in the checkout, relative to it."""
    return tuple(filter(None, (workspace.get_relative_path(path, directory or "") for path in paths)))
