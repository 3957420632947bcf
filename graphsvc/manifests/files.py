"""The file access interface of the manifest readers, with path helpers.

Paths are relative to the checkout root and use forward slashes. The root itself is the empty string.
"""

import io
import json
import posixpath
from collections.abc import Collection, Iterator, Sequence
from typing import Protocol

from graphsvc.domain.paths import iterate_path_prefixes


class FileTree(Protocol):
    @property
    def name(self) -> str:
        """The name of the repository."""

    @property
    def paths(self) -> Sequence[str]:
        """The files to scan, shallowest first. A manifest may include a file that is not listed."""

    def read(self, path: str) -> bytes | None:
        """Return None if `path` is not a file in the checkout. Raises ManifestError if it cannot be read."""

    def list_directory(self, directory: str) -> Collection[str]: ...


class ManifestError(Exception):
    """A file that cannot be read or parsed. For a manifest, `reason` never quotes its content, which may be secret."""

    def __init__(self, path: str, line: int, reason: str) -> None:
        super().__init__(f"{path}:{line}: {reason}")
        self.path, self.line, self.reason = path, line, reason


def read_text(files: FileTree, path: str | None) -> str | None:
    """Return the UTF-8, UTF-16 or UTF-32 text of `path` with newlines normalized, or None if there is no such file."""
    data = files.read(path) if path else None
    return None if data is None else io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data), "replace").read()


def find_by_file_name(files: FileTree, *names: str) -> list[str]:
    return [path for path in files.paths if path.rpartition("/")[2] in names]


def is_existing_path(files: FileTree, path: str | None) -> bool:
    return path is not None and (not path or posixpath.basename(path) in files.list_directory(posixpath.dirname(path)))


def join_path(directory: str, path: str) -> str | None:
    """Return the normalized path of `path` relative to `directory`, or None if it is outside the checkout."""
    joined = posixpath.normpath(posixpath.join(directory, path.replace("\\", "/")))
    if joined.startswith(("/", "~")) or joined.partition("/")[0] == "..":
        return None
    return "" if joined == "." else joined


def iter_ancestors(directory: str) -> Iterator[str]:
    """Yield `directory`, each of its parents, and finally the root."""
    yield from iterate_path_prefixes(directory)
    yield ""
