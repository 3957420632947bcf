"""Looks up projects by name or by working directory."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from graphsvc.analysis.projects.directories import get_path_key, have_same_owner, is_container_directory
from graphsvc.analysis.projects.naming import list_suffixes
from graphsvc.analysis.projects.repository_grouping import resolve_host_alias
from graphsvc.analysis.projects.repository_roots import RepositoryRoot, WorktreeResolver, create_root, iterate_ancestors
from graphsvc.analysis.projects.workspace_paths import Workspace, infer_workspace
from graphsvc.domain.projects import Project
from graphsvc.domain.remotes import get_repository_name


class ProjectIndex:
    """Where several `projects` claim a remote or a directory, the one with the most sessions gets it."""

    def __init__(self, projects: Sequence[Project]) -> None:
        self.projects = projects
        by_session_count = sorted(projects, key=lambda project: (project.sessions, project.name))
        self._owners: dict[str, list[str]] = defaultdict(list)
        self._by_repository_name: dict[str, list[Project]] = defaultdict(list)
        for project in by_session_count:
            for name in {project.name, *project.aliases, *project.former_names}:
                self._owners[name].append(project.name)
            names = {infer_workspace(path).repository_name for path in project.checkouts} | {
                project.name,
                *project.aliases,
            }
            for name in {get_repository_name(name).casefold() for name in (*names, *project.remotes, *project.roots)}:
                self._by_repository_name[name].append(project)
        exact = {name: owners[0] for name, owners in self._owners.items() if len(owners) == 1}
        exact |= {project.name: project.name for project in by_session_count}
        self._by_name = {name.casefold(): project for name, project in exact.items()} | exact
        self._by_remote = {remote: project.name for project in by_session_count for remote in project.remotes}
        self._by_checkout = {
            get_path_key(path): project.name for project in by_session_count for path in project.checkouts
        }
        self._by_directory = {
            get_path_key(path): project.name for project in by_session_count for path in project.roots
        } | self._by_checkout
        self._resolver = WorktreeResolver(
            (path for project in projects for path in (*project.roots, *project.checkouts)),
            map(get_repository_name, self._by_remote),
        )

    def resolve_name(self, name: str) -> str:
        """Return the current name of the one project that `name` refers to, or else `name`."""
        return self._by_name.get(name) or self._by_name.get(name.casefold(), name)

    def expand_name(self, name: str) -> list[str]:
        """Return the projects in which a decision stored under `name` applies: several, if that project was split."""
        return self._owners.get(name) or [self.resolve_name(name)]

    def expand_names(self, names: Iterable[str]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(project for name in names for project in self.expand_name(name)))

    def get_workspace(self, cwd: str) -> Workspace:
        """Return the workspace of `cwd`, with the top of its checkout if that is a known one."""
        workspace, key = infer_workspace(cwd), get_path_key(cwd)
        top_key = next((path for path in (key, *iterate_ancestors(key)) if path in self._by_checkout), None)
        if top_key is None or workspace.checkout != workspace.cwd:
            return workspace
        return replace(workspace, checkout=workspace.cwd.rsplit("/", key.count("/") - top_key.count("/"))[0])

    def find_project(self, name: str | None, cwd: str | None) -> str | None:
        """Return the project with this `name` or, without a name, the one that contains `cwd`; None if unknown."""
        if name:
            return self.resolve_name(name)
        if not cwd:
            return None
        checkout = infer_workspace(cwd).checkout
        key = get_path_key(checkout)
        if project := self._by_directory.get(key):
            return project
        if root := self._resolver.resolve_layout(checkout):
            return self._find_by_root(root) or self._find_by_ancestor(key)
        return self._find_by_ancestor(key) or self._find_by_root(create_root(checkout))

    def choose_scan_project(self, checkout: str, root_path: str, remote: str | None) -> str:
        """Return the project of a scanned checkout, or an unused name if it is a repository that is not known yet."""
        remote = remote and (resolve_host_alias(remote, self._by_remote) or remote)
        root = create_root(root_path)
        project = (
            self._by_remote.get(remote or "")
            or self._by_directory.get(get_path_key(checkout))
            or (None if remote else self.find_project(None, root_path))
            or self._find_by_root(root, remote)
        )
        names = list_suffixes(remote or root_path) or ["root"]
        return project or next((name for name in names if name not in self._owners), names[-1])

    def _find_by_ancestor(self, key: str) -> str | None:
        return next(filter(None, map(self._by_directory.get, iterate_ancestors(key))), None)

    def _find_by_root(self, root: RepositoryRoot, remote: str | None = None) -> str | None:
        """Match by path, or else by name if exactly one project has it and can be the same repository."""
        if root.key in self._by_directory:
            return self._by_directory[root.key]

        def is_other_repository(project: Project) -> bool:
            keys = [key for key in map(get_path_key, project.roots) if not is_container_directory(key)]
            return bool(remote and project.remotes) or (
                root.is_located and any(have_same_owner(root.key, key) for key in keys)
            )

        name = get_repository_name(remote or root.path).casefold()
        candidates = [
            project.name for project in self._by_repository_name.get(name, ()) if not is_other_repository(project)
        ]
        if len(candidates) > 1:
            candidates = [candidate for candidate in candidates if candidate.casefold() == name]
        return candidates[0] if candidates else None
