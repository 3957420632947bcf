"""Resolves the file names and wildcards in a Makefile against the directory that make would run in."""

import posixpath
import re
from fnmatch import fnmatchcase

from graphsvc.manifests.files import FileTree, is_existing_path, join_path

_VIRTUAL_ROOT = "/checkout"
"""Replaces the checkout's absolute path, so that every clone gives the same target names."""


class WorkingDirectory:
    def __init__(self, files: FileTree, directory: str) -> None:
        self.files = files
        self.relative_path = directory
        self.absolute_path = posixpath.normpath(posixpath.join(_VIRTUAL_ROOT, directory))

    def to_checkout_path(self, name: str) -> str | None:
        return (
            join_path("", f".{name.removeprefix(_VIRTUAL_ROOT)}")
            if _is_under_virtual_root(name)
            else join_path(self.relative_path, name)
        )

    def has_file(self, name: str) -> bool:
        return is_existing_path(self.files, self.to_checkout_path(name))

    def to_absolute_path(self, name: str) -> str:
        return posixpath.normpath(posixpath.join(self.absolute_path, name))

    def normalize_target_name(self, name: str) -> str:
        """Rewrite `$(CURDIR)/build` as `./build`, since make treats it as a different target from `build`."""
        return f"./{posixpath.relpath(name, self.absolute_path)}" if _is_under_virtual_root(name) else name

    def expand_wildcard(self, pattern: str) -> list[str]:
        paths = [""]
        for part in pattern.split("/"):
            if is_wildcard(part):
                paths = [f"{parent}{name}/" for parent in paths for name in self._match_entries(parent, part)]
            else:
                paths = [f"{parent}{part}/" for parent in paths]
        return [name[:-1] for name in paths if self.has_file(name)]

    def _match_entries(self, parent: str, part: str) -> list[str]:
        directory = self.to_checkout_path(parent)
        names = () if directory is None else self.files.list_directory(directory)
        return sorted(name for name in names if fnmatchcase(name, part) and (name[0] != "." or part[0] == "."))


def is_wildcard(word: str) -> bool:
    return re.search(r"[*?\[]", word) is not None


def _is_under_virtual_root(name: str) -> bool:
    return f"{name}/".startswith(f"{_VIRTUAL_ROOT}/")
