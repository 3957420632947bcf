"""Groups sessions and scans by repository, from the strongest evidence to the weakest."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import combinations, product

from msgspec import Struct

from graphsvc.analysis.projects.directories import get_home, get_path_key, have_same_owner, is_container_directory
from graphsvc.analysis.projects.repository_evidence import RepositoryEvidence
from graphsvc.analysis.projects.repository_roots import RepositoryRoot, WorktreeResolver, create_root, iterate_ancestors
from graphsvc.domain.remotes import canonicalize_remote, get_repository_name

MIN_SHARED_COMMITS = 2
MIN_SHARED_FILES = 3


class Observation(Struct, frozen=True, eq=False):
    """Where a scan or some sessions ran."""

    checkout: str
    stored_remote: str | None = None
    git_root: str | None = None
    """The directory that holds git's common directory, if the checkout was on the importing machine."""
    branch: str | None = None
    machine: str | None = None
    timestamp: float = 0
    evidence: RepositoryEvidence = RepositoryEvidence()
    count: int = 1

    @property
    def remote(self) -> str | None:
        return canonicalize_remote(self.stored_remote) if self.stored_remote else None


@dataclass(eq=False)
class Repository:
    """A group of observations. Groups are merged as a union-find structure, through `merged_into`."""

    roots: dict[Observation, RepositoryRoot] = field(default_factory=dict)
    remotes: set[str] = field(default_factory=set)
    """From log headers and git's configuration."""
    printed_remotes: set[str] = field(default_factory=set)
    """From the output of git commands. They connect directories, but never name a project."""
    locations: set[tuple[str | None, str]] = field(default_factory=set)
    """The machine and path key of each located root."""
    file_paths: set[str] = field(default_factory=set)
    merged_into: Repository | None = None

    @property
    def representative(self) -> Repository:
        repository = self
        while repository.merged_into:
            repository = repository.merged_into
        return repository

    @property
    def all_remotes(self) -> set[str]:
        return self.remotes | self.printed_remotes

    @property
    def folded_names(self) -> set[str]:
        names = {root.name.casefold() for root in set(self.roots.values())}
        return {*map(get_repository_name, self.remotes)} or names

    def is_distinct_from(self, other: Repository) -> bool:
        """Whether the two have different remotes, or one account keeps them in different directories."""
        return bool(self.all_remotes and other.all_remotes) or any(
            (machine == other_machine or not (machine and other_machine))
            and key != other_key
            and have_same_owner(key, other_key)
            for machine, key in self.locations
            for other_machine, other_key in other.locations
        )


def group_by_repository(observations: Sequence[Observation]) -> list[Repository]:
    """Partition `observations` into repositories. The result depends on their order, so the caller sorts them."""
    repositories = _create_repositories(_find_roots(observations))
    for merge_step in (
        _merge_remote_spellings,
        _merge_by_printed_remote,
        _merge_by_commits,
        _merge_by_name,
        _merge_branch_directories,
    ):
        merge_step(repositories)
        repositories = _get_representatives(repositories)
    return repositories


def _find_roots(observations: Sequence[Observation]) -> dict[Observation, RepositoryRoot]:
    """Return the main directory of the clone in which each observation was made."""
    resolver = WorktreeResolver(
        (observation.git_root or observation.checkout for observation in observations),
        (get_repository_name(observation.remote) for observation in observations if observation.remote),
    )
    roots: dict[str, RepositoryRoot] = {}
    branches: dict[str, set[str]] = defaultdict(set)
    top_level_keys = set()
    for observation in observations:
        key = get_path_key(observation.checkout)
        if observation.git_root:
            roots[key] = create_root(observation.git_root.removesuffix(".git").rstrip("/"))
        if observation.git_root or observation.remote or observation.evidence.remotes:
            top_level_keys.add(key)
        if observation.branch and observation.branch != "HEAD":
            branches[key].add(observation.branch)

    def find_enclosing_root(key: str) -> RepositoryRoot | None:
        for ancestor in () if key in top_level_keys else iterate_ancestors(key):
            if ancestor in top_level_keys or branches[ancestor] & branches[key]:
                return roots[ancestor]
        return None

    checkouts = {get_path_key(observation.checkout): observation.checkout for observation in observations}
    # Sorted so that a directory is resolved before its subdirectories.
    for key, checkout in sorted(checkouts.items()):
        by_branch = (resolver.resolve_branch_directory(checkout, branch) for branch in sorted(branches[key]))
        roots[key] = (
            roots.get(key)
            or resolver.resolve_layout(checkout)
            or next(filter(None, by_branch), None)
            or find_enclosing_root(key)
            or create_root(checkout)
        )

    def get_root(observation: Observation) -> RepositoryRoot:
        root = roots[get_path_key(observation.checkout)]
        if root.key == get_path_key(observation.checkout):
            return RepositoryRoot(observation.checkout, root.is_located)
        return root

    return {observation: get_root(observation) for observation in observations}


def find_time_dependent(repositories: Mapping[Observation, Repository]) -> set[Observation]:
    """Return the observations whose `timestamp` affects the grouping: their directory held several `repositories`."""
    roots = {observation: repository.roots[observation] for observation, repository in repositories.items()}
    return {
        other
        for observation, candidates, is_ambiguous in _find_remote_candidates(roots)
        if is_ambiguous and len({repositories[candidate] for candidate in candidates}) > 1
        for other in (observation, *candidates)
    }


def _find_remote_candidates(
    roots: dict[Observation, RepositoryRoot],
) -> Iterator[tuple[Observation, list[Observation], bool]]:
    """Yield each observation without a remote, those that record one for its directory, and whether they disagree."""
    with_remote: dict[str, list[Observation]] = defaultdict(list)
    for observation, root in roots.items():
        if observation.remote and observation.checkout:
            for key in {get_path_key(observation.checkout), *([root.key] if root.is_located else [])}:
                with_remote[key].append(observation)

    @cache
    def get_candidates(checkout_key: str, root_key: str, machine: str | None) -> tuple[list[Observation], bool]:
        candidates = with_remote[checkout_key] or with_remote[root_key]
        candidates = [other for other in candidates if other.machine == machine] or candidates
        return candidates, len({other.remote for other in candidates}) > 1

    for observation, root in roots.items():
        if not observation.remote:
            yield observation, *get_candidates(get_path_key(observation.checkout), root.key, observation.machine)


def _create_repositories(roots: dict[Observation, RepositoryRoot]) -> list[Repository]:
    """One for each remote, and one for each root in which no remote was recorded."""
    inferred_remotes = {
        observation: _find_nearest(candidates, observation.timestamp).remote if is_ambiguous else candidates[0].remote
        for observation, candidates, is_ambiguous in _find_remote_candidates(roots)
        if candidates
    }
    repositories: dict[str, Repository] = defaultdict(Repository)
    for observation, root in roots.items():
        remote = observation.remote or inferred_remotes.get(observation)
        repository = repositories[remote or f"directory {root.key}"]
        repository.roots[observation] = root
        repository.file_paths |= observation.evidence.file_paths
        repository.remotes.update(filter(None, [remote]))
        # Sessions that start in a home directory or a sandbox work on many repositories.
        if not remote and not is_container_directory(root.key) and (root.is_located or get_home(root.key)):
            repository.printed_remotes |= observation.evidence.remotes
        if root.is_located and root.path:
            repository.locations.add((observation.machine, root.key))
    return list(repositories.values())


def _find_nearest(observations: Sequence[Observation], timestamp: float) -> Observation:
    return min(observations, key=lambda observation: abs(observation.timestamp - timestamp))


def _merge_remote_spellings(repositories: list[Repository]) -> None:
    """Merge the repositories whose remotes differ by an SSH host alias, a transfer or punctuation."""
    by_name: dict[str, list[tuple[str, Repository]]] = defaultdict(list)
    for repository in repositories:
        for remote in repository.remotes:
            by_name[re.sub(r"[-_.]", "", get_repository_name(remote))].append((remote, repository))
    for same_named in by_name.values():
        by_remote = dict(same_named)
        for remote, repository in same_named:
            if target := resolve_host_alias(remote, by_remote):
                _merge(by_remote[target], repository)
        for first, second in combinations(by_remote.values(), 2):
            # One person's clone has had both remotes, as after a transfer or a switch to a fork.
            if any(get_home(key) for _, key in first.locations & second.locations):
                _merge(first, second)
        for (first_remote, first), (second_remote, second) in combinations(same_named, 2):
            if _is_respelled(first_remote, first.representative, second_remote, second.representative):
                _merge(first, second)


def resolve_host_alias(remote: str, known_remotes: Iterable[str]) -> str | None:
    """If the host of `remote` is an SSH alias with no domain, return the one known remote that has the same path."""
    host, _, path = remote.partition("/")
    if "." in host:
        return None
    matches = [other for other in known_remotes if other.partition("/")[2] == path and "." in other.partition("/")[0]]
    return matches[0] if len(matches) == 1 else None


def _is_respelled(first_remote: str, first: Repository, second_remote: str, second: Repository) -> bool:
    """Whether the remotes differ only in their names' punctuation, and a clone of one has the other's name."""
    return posixpath.dirname(first_remote) == posixpath.dirname(second_remote) and any(
        posixpath.basename(key) == get_repository_name(remote)
        for remote, repository in ((first_remote, second), (second_remote, first))
        for _, key in repository.locations
    )


def _merge_by_printed_remote(repositories: list[Repository]) -> None:
    owners = {remote: repository for repository in repositories for remote in repository.remotes}
    known_remotes = {remote for repository in repositories for remote in repository.all_remotes}
    for repository in repositories:
        for remote in sorted(repository.printed_remotes):
            owner = owners.setdefault(resolve_host_alias(remote, known_remotes) or remote, repository)
            if not (owner.representative.remotes and repository.representative.remotes):
                _merge(owner, repository)


def _merge_by_commits(repositories: list[Repository]) -> None:
    """Clones of a template share commits too, so one name must contain the other."""
    by_commit: dict[str, list[Repository]] = defaultdict(list)
    for repository in repositories:
        commit_ids = {commit_id for observation in repository.roots for commit_id in observation.evidence.commit_ids}
        for commit_id in sorted(commit_ids):
            by_commit[commit_id].append(repository)
    shared_counts = Counter(pair for owners in by_commit.values() for pair in combinations(owners, 2))
    for pair, commit_count in shared_counts.most_common():
        first, second = (repository.representative for repository in pair)
        if commit_count < MIN_SHARED_COMMITS or first is second or (first.remotes and second.remotes):
            continue
        name_pairs = product(first.folded_names - {""}, second.folded_names - {""})
        allows_affix = not (first.all_remotes and second.all_remotes)
        if any(
            first_name == second_name or (allows_affix and (first_name in second_name or second_name in first_name))
            for first_name, second_name in name_pairs
        ):
            _merge(first, second)


def _merge_by_name(repositories: list[Repository]) -> None:
    by_name: dict[str, list[Repository]] = defaultdict(list)
    for repository in repositories:
        for name in sorted(repository.folded_names):
            by_name[name].append(repository)
    for same_named in by_name.values():
        for first, second in combinations(same_named, 2):
            if first.representative is not second.representative and _are_clones(first, second):
                _merge(first, second)
        _merge_unambiguous(_get_representatives(same_named))


def _are_clones(first: Repository, second: Repository) -> bool:
    """Whether two repositories of one name have mostly the same files, or equally named parent directories."""
    if first.representative.all_remotes and second.representative.all_remotes:
        return False
    if _has_most_files_in_common(first, second):
        return True
    first_parents, second_parents = (
        {key.split("/")[-2] for _, key in repository.locations if "/" in key} for repository in (first, second)
    )
    return bool(first_parents & second_parents) and not first.representative.is_distinct_from(second.representative)


def _merge_unambiguous(same_named: list[Repository]) -> None:
    """Merge the directories of different people, unless one of them could belong to several repositories."""
    with_remote = [repository for repository in same_named if repository.all_remotes]
    without_remote = [repository for repository in same_named if not repository.all_remotes]
    groups: dict[Repository | None, list[Repository]] = defaultdict(list)
    for repository in without_remote:
        if not any(other is not repository and repository.is_distinct_from(other) for other in without_remote):
            candidates = [other for other in with_remote if not repository.is_distinct_from(other)]
            groups[candidates[0] if len(candidates) == 1 else None].append(repository)
    for target, members in groups.items():
        for member in members:
            _merge(target or members[0], member)


def _merge_branch_directories(repositories: list[Repository]) -> None:
    """A directory named after its branch is a work tree of the one repository that has its files."""
    for repository in repositories:
        if not repository.all_remotes and any(
            root.name == (observation.branch or "").rpartition("/")[2]
            for observation, root in repository.roots.items()
            if root.name
        ):
            others = (other for other in repositories if other is not repository)
            owners = _get_representatives(other for other in others if _has_most_files_in_common(repository, other))
            if len(owners) == 1:
                _merge(owners[0], repository)


def _has_most_files_in_common(first: Repository, second: Repository) -> bool:
    min_count = min(len(first.file_paths), len(second.file_paths))
    return len(first.file_paths & second.file_paths) >= max(MIN_SHARED_FILES, min_count / 2)


def _merge(target: Repository, source: Repository) -> None:
    target, source = target.representative, source.representative
    if target is not source:
        target.roots |= source.roots
        target.remotes |= source.remotes
        target.printed_remotes |= source.printed_remotes
        target.locations |= source.locations
        target.file_paths |= source.file_paths
        source.merged_into = target


def _get_representatives(repositories: Iterable[Repository]) -> list[Repository]:
    return list(dict.fromkeys(repository.representative for repository in repositories))
