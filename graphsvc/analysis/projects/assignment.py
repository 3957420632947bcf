"""Assigns every location of sessions to a project, and describes the projects."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from graphsvc.analysis.projects.locations import LocationUsage
from graphsvc.analysis.projects.naming import RepositoryNames
from graphsvc.analysis.projects.repository_grouping import (
    Observation,
    Repository,
    find_time_dependent,
    group_by_repository,
)
from graphsvc.domain.declarations import DependencyDeclaration
from graphsvc.domain.ids import resolve_alias
from graphsvc.domain.paths import convert_to_posix
from graphsvc.domain.projects import Project, ProjectMerge, ProjectNameBinding
from graphsvc.domain.remotes import get_repository_name
from graphsvc.domain.statements import Statement

MAX_CHECKOUTS = 200


class ProjectAssignment:
    """Groups locations and scans by repository, names the repositories, and applies the stored project merges."""

    def __init__(
        self, usages: Mapping[str, LocationUsage], statements: Sequence[Statement], referenced_names: Iterable[str]
    ) -> None:
        """`project_by_key` gets the keys of `usages`. `referenced_names` are the projects in all statements."""
        self._usages = usages
        self._referenced_names = set(referenced_names)
        self._declarations = sorted(_filter_by_type(statements, DependencyDeclaration), key=lambda scan: scan.id)
        self._observations = {key: usages[key].create_observation() for key in sorted(usages)}
        self._scans = {
            scan: observation for scan in self._declarations if (observation := _create_scan_observation(scan))
        }
        repositories = group_by_repository([*self._observations.values(), *self._scans.values()])
        self._repositories = {
            observation: repository for repository in repositories for observation in repository.roots
        }
        self._names = RepositoryNames(repositories, _filter_by_type(statements, ProjectNameBinding))
        self._explicit_names = {usage.location.project for usage in usages.values()}
        self._merges = self._resolve_merges(_filter_by_type(statements, ProjectMerge))
        self.project_by_key = {key: self._find_project(key) for key in usages}

    def list_time_dependent_keys(self) -> list[str]:
        """Return the keys of the usages that must be replaced by one for each deciding session."""
        observations = find_time_dependent(self._repositories)
        return [key for key, observation in self._observations.items() if observation in observations]

    def describe_projects(self) -> list[Project]:
        """Return the projects, sorted by name. Their `sessions` are 0, since counting them needs the lineages."""
        observations: dict[str, list[Observation]] = defaultdict(list)
        checkouts: dict[str, list[str]] = defaultdict(list)
        last_seen: dict[str, float | None] = {}
        visits = (
            (ended_at, checkout, key)
            for key, usage in self._usages.items()
            for checkout, ended_at in usage.last_seen_by_checkout.items()
        )
        for ended_at, checkout, key in sorted(visits, reverse=True):
            name = self.project_by_key[key]
            checkouts[name].append(checkout)
            last_seen.setdefault(name, ended_at or None)
            observations[name].append(self._observations[key])
        for declaration in self._declarations:
            if scan := self._scans.get(declaration):
                name = resolve_alias(self._names.current[self._repositories[scan]], self._merges)
                observations[name].append(scan)
                checkouts[name].append(scan.checkout)
            elif declaration.project and len(names := self._resolve_name(declaration.project)) == 1:
                checkouts[names[0]].append(declaration.checkout or "")

        former_names: dict[str, list[str]] = defaultdict(list)
        for former_name in sorted({*self._names.list_all(), *self._merges}):
            for name in self._resolve_name(former_name):
                if name != former_name:
                    former_names[name].append(former_name)

        def describe_project(name: str) -> Project:
            roots = (self._repositories[observation].roots[observation] for observation in observations[name])
            return Project(
                name,
                0,
                tuple(
                    alias for alias in former_names[name] if alias in self._referenced_names or alias in self._merges
                ),
                _take_distinct(checkouts[name]),
                last_seen.get(name),
                former_names=tuple(former_names[name]),
                remotes=_take_distinct(observation.remote for observation in observations[name]),
                roots=_take_distinct(root.path for root in roots if root.is_located),
            )

        return list(map(describe_project, sorted(checkouts)))

    def create_bindings(self, previous_projects: Iterable[Project]) -> list[ProjectNameBinding]:
        """Record what each name in use meant in `previous_projects`, where that is about to change."""
        bindings = (
            self._names.create_binding(name, project)
            for project in previous_projects
            for name in (project.name, *project.aliases)
            if name in self._referenced_names and name not in self._explicit_names
        )
        return [binding for binding in bindings if binding]

    def _find_project(self, key: str) -> str:
        repository = self._repositories[self._observations[key]]
        return resolve_alias(self._usages[key].location.project or self._names.current[repository], self._merges)

    def _find_owners(self, name: str, *, include_directories: bool = True) -> list[Repository]:
        if name in self._explicit_names:
            return []
        return self._names.find_owners(name, include_directories=include_directories)

    def _resolve_name(self, name: str) -> list[str]:
        owners = [] if name in self._merges else self._find_owners(name)
        names = [self._names.current[owner] for owner in owners] or [name]
        return sorted({resolve_alias(current_name, self._merges) for current_name in names})

    def _resolve_merges(self, merges: Sequence[ProjectMerge]) -> dict[str, str]:
        """Return the target of each merged project, with both ends translated to their current names."""
        targets = {}
        for merge in sorted(merges, key=lambda merge: merge.source):
            target = min(map(self._names.current.__getitem__, self._find_owners(merge.target)), default=merge.target)
            # A merge of a work tree or subdirectory does not move the whole repository that it is now part of.
            owners = self._find_owners(merge.source, include_directories=False)
            for source in (merge.source, *(self._names.current[owner] for owner in owners)):
                if source != target:
                    targets[source] = target
        return targets


def _filter_by_type[T](statements: Iterable[Statement], statement_type: type[T]) -> list[T]:
    return [statement for statement in statements if isinstance(statement, statement_type)]


def _create_scan_observation(scan: DependencyDeclaration) -> Observation | None:
    """Return None for an edge list, and for a scan that was put in a project of another name."""
    origin = scan.origin
    if not (origin and scan.checkout and scan.project):
        return None
    if get_repository_name(scan.project).casefold() != (scan.default_project or "").casefold():
        return None
    return Observation(convert_to_posix(scan.checkout), origin.remote, convert_to_posix(origin.root))


def _take_distinct(values: Iterable[str | None]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, values)))[:MAX_CHECKOUTS]
