"""Names repositories, and tracks the names that they had before."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from graphsvc.analysis.projects.directories import get_path_key
from graphsvc.analysis.projects.repository_grouping import Repository
from graphsvc.analysis.projects.repository_roots import RepositoryRoot
from graphsvc.analysis.projects.workspace_paths import infer_workspace
from graphsvc.domain.projects import Project, ProjectNameBinding, hash_address
from graphsvc.domain.sessions import MAX_NAME_LENGTH

NO_PROJECT = "unassigned"


class RepositoryNames:
    """Gives each repository a unique name in `current`, and maps current and former names to repositories."""

    def __init__(self, repositories: Sequence[Repository], bindings: Sequence[ProjectNameBinding]) -> None:
        self._by_address: dict[str, Repository] = {}
        self._claimants: dict[str, list[Repository]] = defaultdict(list)
        self._directory_claimants: dict[str, list[Repository]] = defaultdict(list)
        for repository in repositories:
            for observation, root in repository.roots.items():
                self._by_address |= dict.fromkeys((root.key, get_path_key(observation.checkout)), repository)
            self._by_address |= dict.fromkeys(repository.remotes, repository)
            for name in _list_possible_names(repository):
                self._claimants[name].append(repository)
            for name in _list_directory_names(repository):
                self._directory_claimants[name].append(repository)
        if bindings:
            self._by_address |= {hash_address(address): owner for address, owner in self._by_address.items()}
        bound = {binding.name: self._find_repositories(binding.addresses) for binding in bindings}
        self._bound = {name: owners for name, owners in bound.items() if owners}
        # Decisions are still stored under the name of a forgotten repository, so no namesake may take that name.
        self._reserved_names = {name.casefold() for name, owners in bound.items() if not owners}
        self.current = self._choose_names(repositories)
        self._by_current_name = {name: repository for repository, name in self.current.items()}

    def list_all(self) -> set[str]:
        """Return every name that a repository has or can have had."""
        return {*self._claimants, *self._directory_claimants, *self._bound}

    def find_owners(self, name: str, *, include_directories: bool = True) -> list[Repository]:
        """Return the repositories that `name` refers to. A name from before a split refers to several."""
        if name in self._bound:
            return self._bound[name]
        if name in self._by_current_name:
            return [self._by_current_name[name]]
        if name.casefold() in self._reserved_names:
            return []
        return self._claimants.get(name) or (self._directory_claimants.get(name, []) if include_directories else [])

    def create_binding(self, name: str, previous: Project) -> ProjectNameBinding | None:
        """Return a binding of `name` to the repositories of `previous`, if they may lose that name otherwise."""
        owners = self._find_repositories(previous.remotes or map(get_path_key, previous.checkouts))
        claimants = self._claimants.get(name, [])
        if name != previous.name or not set(owners).isdisjoint(claimants):
            owners = [owner for owner in owners if owner in claimants]
        if name in self._bound or not owners or [self.current[owner] for owner in owners] == [name]:
            return None
        return ProjectNameBinding(name, tuple(map(_get_address_key, owners)))

    def _find_repositories(self, addresses: Iterable[str]) -> list[Repository]:
        return list(dict.fromkeys(self._by_address[address] for address in addresses if address in self._by_address))

    def _is_available(self, name: str, repository: Repository) -> bool:
        return repository in self._bound[name] if name in self._bound else name.casefold() not in self._reserved_names

    def _choose_names(self, repositories: Sequence[Repository]) -> dict[Repository, str]:
        """Give each the shortest suffix of its address that is unique. A remote takes precedence over a directory."""
        suffixes = {repository: list_suffixes(_get_address(repository)) for repository in repositories}
        all_counts = Counter(name for names in suffixes.values() for name in names)
        remote_counts = Counter(name for repository, names in suffixes.items() if repository.remotes for name in names)

        def choose_name(repository: Repository) -> str:
            counts, names = remote_counts if repository.remotes else all_counts, suffixes[repository]
            available = (name for name in names if counts[name] == 1 and self._is_available(name, repository))
            return next(available, _get_address(repository)[-MAX_NAME_LENGTH:]) or NO_PROJECT

        return {repository: choose_name(repository) for repository in repositories}


def list_suffixes(address: str) -> list[str]:
    """For `a/b/c`, return `c`, `b/c` and `a/b/c`."""
    segments = address.strip("/").split("/")
    return ["/".join(segments[index:])[-MAX_NAME_LENGTH:] for index in reversed(range(len(segments))) if address]


def _get_address(repository: Repository) -> str:
    """Return the most used remote, or else the most used path among those with the most used directory name."""
    remote_counts: Counter[str | None] = Counter()
    root_counts: Counter[RepositoryRoot] = Counter()
    name_counts: Counter[str] = Counter()
    for observation, root in repository.roots.items():
        remote_counts[observation.remote] += observation.count
        root_counts[root] += observation.count
        name_counts[root.name.casefold()] += observation.count
    if repository.remotes:
        return min(
            repository.remotes, key=lambda remote: ("." not in remote.split("/")[0], -remote_counts[remote], remote)
        )
    return min(
        root_counts,
        key=lambda root: (-name_counts[root.name.casefold()], not root.is_located, -root_counts[root], root.path),
    ).path


def _get_address_key(repository: Repository) -> str:
    return _get_address(repository) if repository.remotes else get_path_key(_get_address(repository))


def _list_possible_names(repository: Repository) -> set[str]:
    addresses = {
        observation.stored_remote if observation.remote else root.path for observation, root in repository.roots.items()
    }
    return {name for address in addresses | repository.remotes for name in list_suffixes(address or "")}


def _list_directory_names(repository: Repository) -> set[str]:
    """Return the names that a work tree or subdirectory had while its repository was unknown."""
    checkouts = {
        observation.checkout for observation in repository.roots if observation.checkout and not observation.remote
    }
    names = {name for path in checkouts for name in (posixpath.basename(path), infer_workspace(path).repository_name)}
    # Release 0.1.0 named `TOOL-worktrees/REPOSITORY/BRANCH` after the tool.
    return names | {posixpath.basename(path.partition("-worktrees/")[0]) for path in checkouts}
