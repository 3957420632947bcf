"""Locates a session's work tree from its paths, and makes other paths relative to that work tree."""

import posixpath
import re
from functools import lru_cache

from msgspec import Struct

from graphsvc.analysis.lookup_tables import get_phrases
from graphsvc.domain.paths import HOME_DIRECTORY, convert_to_posix
from graphsvc.domain.sessions import Session

_WORKTREE_LAYOUTS = [re.compile(pattern, re.I) for pattern in get_phrases("directories", "worktrees")]


class Workspace(Struct, frozen=True):
    """Where a session ran. The paths are in the form of `convert_to_posix`, and empty if unknown."""

    cwd: str
    checkout: str
    """The top directory of the work tree."""
    repository_name: str
    """Taken from a directory name, not from the remote."""

    def get_relative_path(self, path: str, directory: str = "") -> str | None:
        """Resolve `path` against `directory` and `cwd`. Return it relative to its work tree, or None if outside."""
        path = convert_to_posix(path)
        if not path or path[0] in "~$" or directory[:1] in ("~", "$"):
            return None
        full_path = posixpath.normpath(posixpath.join(self.cwd, convert_to_posix(directory), path))
        if not self.checkout:
            return None if full_path.startswith(("/", "..")) else full_path
        workspace = infer_workspace(full_path) if "/.claude/worktrees/" in full_path else self
        checkout = workspace.checkout if workspace.repository_name == self.repository_name else self.checkout
        return full_path.removeprefix(f"{checkout}/") if full_path.startswith(f"{checkout}/") else None


@lru_cache(maxsize=4096)
def resolve_directory(workspace: Workspace, *targets: str) -> str:
    """Return the directory that is reached from `workspace.cwd` by a `cd` to each of `targets` in turn.

    The result is relative to a work tree of the repository (empty for its top), or absolute if it is in none.
    """
    directory, home_match = workspace.cwd, HOME_DIRECTORY.match(workspace.cwd)
    for target in filter(None, targets):
        if home_match and target[0] in "~$" and (match := HOME_DIRECTORY.match(target)):
            target = home_match[0] + target[match.end() :]
        if target[0] in "~$":
            directory = target
        else:
            directory = posixpath.normpath(posixpath.join(directory, convert_to_posix(target) or "/"))
    inferred = infer_workspace(directory)
    # A directory that only has the repository's name may be a temporary clone.
    is_worktree = inferred.repository_name == workspace.repository_name and match_worktree(directory)
    checkout = inferred.checkout if is_worktree else workspace.checkout
    if directory in (checkout, "."):
        return ""
    return directory.removeprefix(f"{checkout}/") if checkout else directory


def get_session_workspace(session: Session) -> Workspace:
    """Use the checkout and repository that `session` records, and infer those that it lacks from its `cwd`."""
    inferred = infer_workspace(session.cwd or "")
    checkout = convert_to_posix(session.checkout or "") or _extend_to_branch(inferred, session.branch or "")
    repository_name = posixpath.basename(convert_to_posix(session.repository or "")).removesuffix(".git")
    return Workspace(inferred.cwd, checkout, repository_name or inferred.repository_name)


def _extend_to_branch(workspace: Workspace, branch: str) -> str:
    """Return the top of a work tree. One that is named after a branch with slashes is deeper than its layout says."""
    directory = posixpath.join(posixpath.dirname(workspace.checkout), branch)
    return directory if "/" in branch and f"{workspace.cwd}/".startswith(f"{directory}/") else workspace.checkout


@lru_cache(maxsize=4096)
def infer_workspace(directory: str) -> Workspace:
    """Infer a workspace from the path alone, because `directory` may be deleted or on another machine."""
    directory = convert_to_posix(directory)
    if match := match_worktree(directory):
        return Workspace(directory, match["checkout"], match["name"])
    return Workspace(directory, directory, posixpath.basename(directory))


@lru_cache(maxsize=4096)
def match_worktree(directory: str) -> re.Match[str] | None:
    """Match `directory` against the work tree layouts in `knowledge.toml`, which documents the groups."""
    return next(filter(None, (pattern.match(directory) for pattern in _WORKTREE_LAYOUTS)), None)
