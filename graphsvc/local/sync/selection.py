"""The projects that the user selected for `graphsvc sync`, and the filter that all outgoing data passes through."""

import os
import shutil
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import msgspec

from graphsvc.analysis.projects.repository_roots import RepositoryRoot, WorktreeResolver
from graphsvc.analysis.projects.workspace_paths import get_session_workspace, match_worktree
from graphsvc.config.files import create_private_directory
from graphsvc.domain.errors import InvalidInputError
from graphsvc.domain.ids import compute_content_id
from graphsvc.domain.remotes import get_repository_name, normalize_remote
from graphsvc.domain.sessions import Session
from graphsvc.local.checkouts import list_registered_worktrees
from graphsvc.local.discovery import DiscoveredFile, list_files
from graphsvc.local.ndjson import ImportItem, SessionLine
from graphsvc.local.provenance import Provenance
from graphsvc.local.workers import encode_files


class _Header(msgspec.Struct):
    """The fields that identify a session's project, decoded without `Session`'s limits, which the server enforces."""

    id: str
    remote: str | None = None
    repository: str | None = None
    checkout: str | None = None
    cwd: str | None = None
    branch: str | None = None


class LocalProject(NamedTuple):
    key: str
    """The normalised git remote, or else the repository's absolute path. Empty if the session gives neither."""
    name: str
    worktree_keys: tuple[str, ...] = ()
    """The paths of the orphans that one of its clones has registered as work trees."""
    is_orphan: bool = False
    """Whether it is a deleted work tree whose path gives only a name, which an unrelated repository may share."""

    def has_name(self, name: str) -> bool:
        """Return whether `name` is the project's name or the last segments of its key, such as `owner/name`."""
        if self.is_orphan:
            return False
        return name.casefold() == self.name.casefold() or f"/{self.key}".casefold().endswith(f"/{name.casefold()}")


@dataclass(frozen=True)
class ProjectSelection:
    """The selected projects, by `LocalProject.key` or, for projects with no logs yet, by name."""

    binding_directory: str
    """Has a file for each of `unbound_names` that has matched a project, so that no other project matches it later."""
    keys: tuple[str, ...] = ()
    unbound_names: tuple[str, ...] = ()
    """Names that no log had when the selection was made."""
    worktree_keys: tuple[str, ...] = ()
    """The `LocalProject.worktree_keys` of the projects in `keys`."""

    @property
    def id(self) -> str:
        return compute_content_id(sorted(self.keys + self.worktree_keys), sorted(self.unbound_names))

    def clear_bindings(self) -> None:
        with suppress(FileNotFoundError):
            shutil.rmtree(self.binding_directory)

    def includes_directory(self, directory: str | None) -> bool:
        if directory is None or not Path(directory).is_absolute() or "\0" in directory:
            return False
        return self._is_selected(_identify_directory(directory))

    def filter_items(self, items: Iterable[ImportItem]) -> Iterator[ImportItem]:
        """Drop other projects' sessions, their ids in `EndOfFile`, and files that hold only such sessions."""
        included_ids: dict[DiscoveredFile, set[str]] = {}
        for item in items:
            if isinstance(item, SessionLine):
                session = _decode_header(item.line)
                session_ids = included_ids.setdefault(item.file, set())
                if self._is_selected(_identify_session(session)):
                    session_ids.add(session.id)
                    yield item
            elif (kept_ids := included_ids.pop(item.file, None)) is None:
                # A file with no session has no receipt, and is only reported locally.
                yield item
            elif kept_ids:
                yield replace(item, session_ids=tuple(filter(kept_ids.__contains__, item.session_ids)))

    def _is_selected(self, project: LocalProject) -> bool:
        if not project.key:
            return False
        return project.key in self.keys + self.worktree_keys or any(
            self._bind_name(name, project.key) for name in self.unbound_names if project.has_name(name)
        )

    def _bind_name(self, name: str, key: str) -> bool:
        """Bind `name` to the project `key` unless it is already bound. Return whether it is bound to `key`."""
        file = create_private_directory(Path(self.binding_directory)) / compute_content_id(name)
        with suppress(FileExistsError), file.open("xb") as stream:
            stream.write(os.fsencode(key))
        return file.read_bytes() == os.fsencode(key)


def count_sessions_by_project(log_directories: Sequence[Path]) -> Counter[LocalProject]:
    files = list_files(directory for directory in log_directories if directory.exists()).files
    items = encode_files(files, Provenance(""))
    sessions = (_decode_header(item.line) for item in items if isinstance(item, SessionLine))
    session_ids: dict[LocalProject, set[str]] = defaultdict(set)
    clones: set[tuple[LocalProject, str]] = set()
    for session in sessions:
        if (project := _identify_session(session)).key:
            session_ids[project].add(session.id)
            if session.repository:
                clones.add((project, session.repository))

    owners_by_path: dict[str, set[LocalProject]] = defaultdict(set)
    for project, repository in clones:
        for path in list_registered_worktrees(Path(repository)):
            owners_by_path[str(path)].add(project)
    worktrees_by_owner: dict[LocalProject, set[LocalProject]] = defaultdict(set)
    for project in session_ids:
        if project.is_orphan and len(owners := owners_by_path[project.key]) == 1:
            worktrees_by_owner[min(owners)].add(project)
    for owner, worktrees in worktrees_by_owner.items():
        merged_ids = set().union(*map(session_ids.pop, (owner, *worktrees)))
        session_ids[owner._replace(worktree_keys=tuple(sorted(worktree.key for worktree in worktrees)))] = merged_ids
    return Counter({project: len(session_ids[project]) for project in sorted(session_ids)})


def parse_project_key(entry: str) -> str | None:
    """Return the project key for an `--include` value that is a git remote or a path, or None for a name."""
    if Path(entry).is_absolute() or entry.partition("/")[0] in (".", "..", "~"):
        return _identify_directory(str(Path(entry).expanduser().absolute())).key
    host, _, path = entry.partition("/")
    return normalize_remote(entry) or (normalize_remote(f"https://{entry}") if path and "." in host else None)


def select_projects(home: Path, entries: Sequence[str], known_projects: Iterable[LocalProject]) -> ProjectSelection:
    """Resolve the `--include` values in `entries`. A name that matches several `known_projects` is an error."""
    projects, keys, unbound_names = list(known_projects), [], []
    for entry in entries:
        if not entry.strip():
            raise InvalidInputError("--include takes a git remote, a project's name or a path, and got an empty value.")
        key = entry if any(project.key == entry for project in projects) else parse_project_key(entry)
        matches = [key] if key else sorted({project.key for project in projects if project.has_name(entry)})
        if len(matches) > 1:
            raise InvalidInputError(
                f"--include {entry} matches {len(matches)} projects, so nothing was sent. "
                f"Give one or more of these instead: {', '.join(matches)}"
            )
        keys += matches
        if not matches:
            unbound_names.append(entry)
    worktree_keys = tuple(key for project in projects if project.key in keys for key in project.worktree_keys)
    return ProjectSelection(str(home / "sync-names"), tuple(dict.fromkeys(keys)), tuple(unbound_names), worktree_keys)


def _identify_directory(directory: str) -> LocalProject:
    return _identify_session(Provenance("").apply_to_session(Session("", "", cwd=os.path.realpath(directory))))


def _identify_session(session: Session) -> LocalProject:
    if session.remote:
        return LocalProject(session.remote, get_repository_name(session.remote))
    workspace = get_session_workspace(session)
    path = session.repository or workspace.checkout
    if not Path(path).is_absolute() or "\0" in path:
        return LocalProject("", workspace.repository_name)
    if (root := _find_worktree_root(session)) and root.is_located:
        return _identify_directory(root.path)
    return LocalProject(os.path.realpath(path), workspace.repository_name, is_orphan=root is not None)


def _find_worktree_root(session: Session) -> RepositoryRoot | None:
    """Return the clone of a work tree that git no longer identifies, from its layout or else its branch's name."""
    if session.remote or session.repository:
        return None
    checkout = get_session_workspace(session).checkout
    if match := match_worktree(checkout):
        main_directory = match.groupdict().get("main")
        return RepositoryRoot(main_directory or match["name"], is_located=bool(main_directory))
    if not session.branch or Path(checkout).exists():
        return None
    siblings = (git_directory.parent.as_posix() for git_directory in Path(checkout).parent.glob("*/.git"))
    root = WorktreeResolver(siblings, ()).resolve_branch_directory(checkout, session.branch)
    return root and RepositoryRoot(root.path)


def _decode_header(line: bytes) -> Session:
    return Session(agent="", **msgspec.structs.asdict(msgspec.json.decode(line, type=_Header)))
