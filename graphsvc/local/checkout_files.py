"""Implements `FileTree` for a checkout on disk. No file outside the checkout is opened, even through a symlink."""

import os
import posixpath
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from pathspec import GitIgnoreSpec

from graphsvc.manifests.files import ManifestError, iter_ancestors, read_text

MAX_FILE_BYTES = 32 * 2**20

_EXCLUDED_DIRECTORIES = frozenset(
    {
        *(".git", ".hg", ".svn", ".tox", ".nox", ".terraform", ".yarn", ".venv", "venv", "__pycache__"),
        *("node_modules", "bower_components", "site-packages", "vendor", "third_party", "target"),
        *("testdata", "fixtures", "__fixtures__"),
    }
)
_NESTED_TREE_MARKERS = frozenset({".git", "pyvenv.cfg", "CACHEDIR.TAG"})

type _IgnoreRules = list[tuple[str, GitIgnoreSpec]]


class CheckoutFiles:
    def __init__(self, root: Path, start_directory: str, name: str) -> None:
        """`root` is a resolved path, and `start_directory` is the directory to scan, relative to it."""
        self.name = name
        self._root = root
        self._listings: dict[str, set[str]] = {}
        ancestor_rules = [
            rule
            for directory in reversed(list(iter_ancestors(start_directory))[1:])
            for rule in self._read_gitignore(directory)
        ]
        # `start_directory` was requested explicitly, so it is scanned even if it is ignored.
        ignore_rules = [rule for rule in ancestor_rules if not _is_ignored(start_directory, [rule])]
        self.paths = list(self._walk(start_directory, ignore_rules))

    def read(self, path: str) -> bytes | None:
        file = self._resolve_inside_root(path)
        try:
            if file is None or not file.is_file():
                return None
            if file.stat().st_size > MAX_FILE_BYTES:
                raise ManifestError(path, 1, f"larger than {MAX_FILE_BYTES // 2**20} MB")
            return file.read_bytes()
        except OSError as error:
            raise ManifestError(path, 1, error.strerror or "cannot be opened") from None

    def list_directory(self, directory: str) -> Collection[str]:
        if directory not in self._listings:
            self._listings[directory] = {
                entry.name for entry in self._scan_entries(self._resolve_inside_root(directory))
            }
        return self._listings[directory]

    def _walk(self, start_directory: str, inherited_rules: _IgnoreRules) -> Iterator[str]:
        """Yield files breadth-first. Ignored directories are skipped, but not ignored files: a lock file or override
        is still used.
        """
        queue = [(start_directory, inherited_rules)]
        for directory, ignore_rules in queue:
            entries = self._scan_entries(self._root / directory)
            names = self._listings[directory] = {entry.name for entry in entries}
            if directory != start_directory and not _NESTED_TREE_MARKERS.isdisjoint(names):
                continue
            if ".gitignore" in names:
                ignore_rules = ignore_rules + self._read_gitignore(directory)
            for entry in entries:
                path = f"{directory}/{entry.name}" if directory else entry.name
                if entry.is_dir(follow_symlinks=False):
                    if entry.name not in _EXCLUDED_DIRECTORIES and not _is_ignored(path, ignore_rules):
                        queue.append((path, ignore_rules))
                elif not entry.is_symlink() or self._resolve_inside_root(path):
                    yield path

    def _resolve_inside_root(self, path: str) -> Path | None:
        if not path.isprintable():
            return None
        real_path = os.path.realpath(self._root / path)
        return (
            Path(real_path) if f"{real_path}{os.sep}".startswith(f"{str(self._root).rstrip(os.sep)}{os.sep}") else None
        )

    def _read_gitignore(self, directory: str) -> _IgnoreRules:
        with suppress(ManifestError, ValueError):
            text = read_text(self, posixpath.join(directory, ".gitignore")) or ""
            return [
                (f"{directory}/" if directory else "", GitIgnoreSpec.from_lines(text.split("\n"), backend="simple"))
            ]
        return []

    @staticmethod
    def _scan_entries(directory: Path | None) -> list[os.DirEntry[str]]:
        with suppress(OSError):
            if directory is not None:
                with os.scandir(directory) as entries:
                    return sorted(
                        (entry for entry in entries if entry.name.isprintable()), key=lambda entry: entry.name
                    )
        return []


def _is_ignored(directory: str, ignore_rules: _IgnoreRules) -> bool:
    """Whether `directory` is ignored. The deepest .gitignore with a matching pattern decides."""
    results = (spec.check_file(f"{directory.removeprefix(prefix)}/").include for prefix, spec in reversed(ignore_rules))
    return next((result for result in results if result is not None), False)
