"""Finds the working directory of a Gemini CLI session, whose log states only the directory's SHA-256 hash."""

import ntpath
import re
from collections.abc import Iterable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from graphsvc.logs.directories import iter_ancestor_directories
from graphsvc.logs.gemini.records import ToolCall

_DIRECTORY_IN_DESCRIPTION = re.compile(r" \[current working directory ([^\]\n]{1,1000})\]")


def read_project_root(log_path: Path | None) -> str | None:
    """Read the `.project_root` file next to the `chats` directory that holds `log_path`."""
    for directory in log_path.parents[:2] if log_path else ():
        if directory.name == "chats":
            with suppress(OSError):
                return (directory.parent / ".project_root").read_text("utf-8-sig", "replace").strip()
    return None


def find_described_directory(calls: Iterable[ToolCall]) -> str | None:
    """Return the first working directory that a shell call's description states."""
    matches = (_DIRECTORY_IN_DESCRIPTION.search(call.description or "") for call in calls)
    return next((match[1] for match in matches if match), None)


def find_directory_by_hash(project_hash: str | None, paths: Iterable[str]) -> str | None:
    """Return the ancestor directory of one of `paths` whose hash is `project_hash`."""
    directories = iter_ancestor_directories(ntpath.normpath(path) if "\\" in path else path for path in paths)
    return next(
        (directory for directory in directories if sha256(directory.encode()).hexdigest() == project_hash), None
    )
