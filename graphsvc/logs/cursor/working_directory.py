"""Finds the working directory of a Cursor session. Only a lossy slug of it, the project directory's name, is logged."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from graphsvc.logs.decoding import parse_embedded_json
from graphsvc.logs.directories import iter_ancestor_directories

_SEPARATORS = re.compile(r"[^a-zA-Z0-9]+")


def find_project_directory(log_path: Path | None) -> Path | None:
    """Return the directory under `~/.cursor/projects` that holds `log_path`."""
    parents = log_path.parents[:3] if log_path else ()
    return next((directory.parent for directory in parents if directory.name == "agent-transcripts"), None)


def find_working_directory(project_directory: Path, paths: Iterable[str]) -> str | None:
    """Return the directory that the trust marker names, or else one with the slug among `paths` or on this machine."""
    with suppress(OSError):
        match parse_embedded_json((project_directory / ".workspace-trusted").read_text("utf-8", "replace")):
            case {"workspacePath": str(directory)} if directory:
                return directory
    slug = _build_slug(project_directory.name)
    for directory in iter_ancestor_directories(paths):
        if _build_slug(directory) == slug:
            return directory
    matches = list(_iter_local_matches(Path("/"), slug))
    return str(matches[0]) if len(matches) == 1 else None


def _build_slug(path: str) -> str:
    """Windows drive letters are logged in either case."""
    return _SEPARATORS.sub("-", path).strip("-").lower()


def _iter_local_matches(directory: Path, slug: str) -> Iterator[Path]:
    """Yield the directories under `directory` whose relative path has `slug`."""
    with suppress(OSError):
        for path in directory.iterdir():
            name_slug = _build_slug(path.name)
            if name_slug and name_slug == slug and path.is_dir():
                yield path
            elif name_slug and slug.startswith(f"{name_slug}-"):
                yield from _iter_local_matches(path, slug[len(name_slug) + 1 :])
