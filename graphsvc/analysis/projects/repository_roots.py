"""Maps a working directory to the main directory of its clone, using the other directories that are known."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from msgspec import Struct

from graphsvc.analysis.projects.directories import get_home, get_path_key, is_container_directory, is_ephemeral
from graphsvc.analysis.projects.workspace_paths import match_worktree

_WORKTREE_PARENT = re.compile(r"worktrees?/([^/]+)/[^/]")


class RepositoryRoot(Struct, frozen=True, cache_hash=True):
    path: str
    is_located: bool = True
    """False if only the repository's name is known. `path` is then a placeholder that ends in that name."""

    @property
    def key(self) -> str:
        return get_path_key(self.path)

    @property
    def name(self) -> str:
        return posixpath.basename(self.path)


def create_root(path: str) -> RepositoryRoot:
    return RepositoryRoot(path, not is_ephemeral(get_path_key(path)))


def iterate_ancestors(path_key: str) -> Iterator[str]:
    """Yield the directories above `path_key`, nearest first, up to a home or container directory."""
    while (path_key := path_key.rpartition("/")[0]) and not is_container_directory(path_key):
        yield path_key


class WorktreeResolver:
    def __init__(self, directories: Iterable[str], repository_names: Iterable[str]) -> None:
        """`directories` are known checkouts, and `repository_names` the names of known remotes or projects."""
        self._directories = {get_path_key(path): path for path in directories if path and not match_worktree(path)}
        self._names = {name.casefold() for name in (*repository_names, *map(posixpath.basename, self._directories))}
        self._children: dict[str, set[str]] = defaultdict(set)
        for key in self._directories:
            self._children[posixpath.dirname(key)].add(posixpath.basename(key))

    def resolve_layout(self, checkout: str) -> RepositoryRoot | None:
        """Return the root of a work tree in one of the layouts of `knowledge.toml`, or None for another path."""
        match = match_worktree(checkout)
        if match is None:
            return None
        name, main_directory = match["name"], match.groupdict().get("main")
        if main_directory:
            # In `X-worktrees/A/B`, X is either the repository or a tool that keeps the work trees of repository A.
            nested = _WORKTREE_PARENT.search(checkout, len(main_directory))
            if name.casefold() in self._names or not nested or nested[1].casefold() not in self._names:
                return create_root(main_directory)
            name = nested[1]
        elif name.casefold() not in self._names and checkout.endswith(f"worktrees/{name}"):
            prefixes = (name[: separator.start()] for separator in re.finditer(r"[-_.]", name))
            name = max((prefix for prefix in prefixes if prefix.casefold() in self._names), key=len, default=name)
        return RepositoryRoot(f"{get_home(get_path_key(checkout))}/worktrees/{name}", is_located=False)

    def resolve_branch_directory(self, checkout: str, branch: str) -> RepositoryRoot | None:
        """Return the root of a work tree named after `branch`: `shop-BRANCH` beside `shop`, or `shop/BRANCH`."""
        parent, name = posixpath.split(checkout)
        parent_key = get_path_key(parent)
        for suffix in (branch.replace("/", "-"), branch.rpartition("/")[2]):
            if name == suffix and not is_container_directory(parent_key):
                if name in ("main", "master") or not self._children[parent_key].isdisjoint(("main", "master")):
                    return create_root(parent)
            elif (
                name.endswith(suffix)
                and (match := re.fullmatch(r"(.+?)[-_.]+", name.removesuffix(suffix)))
                and (sibling := self._directories.get(get_path_key(f"{parent}/{match[1]}")))
            ):
                return create_root(sibling)
        return None
