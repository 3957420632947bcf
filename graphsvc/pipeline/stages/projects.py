"""Assigns the distinct locations of sessions to projects, and writes the projects' nodes."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from graphsvc.analysis.projects.assignment import ProjectAssignment
from graphsvc.analysis.projects.locations import Location, LocationUsage, aggregate_usages
from graphsvc.analysis.projects.project_index import ProjectIndex
from graphsvc.analysis.sessions import SessionOutline
from graphsvc.domain.declarations import DependencyDeclaration
from graphsvc.domain.ids import compute_content_id
from graphsvc.domain.projects import Project, ProjectMerge, ProjectNameBinding
from graphsvc.domain.statements import Statement
from graphsvc.mining.context import MiningContext
from graphsvc.mining.keyed_store import Table
from graphsvc.pipeline.project_references import iterate_referenced_names
from graphsvc.pipeline.stages import queues
from graphsvc.pipeline.stages.repository import AnalysisRepository, SessionState
from graphsvc.storage.fact_repository import FactRepository
from graphsvc.storage.project_repository import PROJECT_ROWS, build_project_row, list_projects

_SESSION_KEY_PREFIX = "session "


class _ProjectStatements(Struct):
    by_id: dict[str, DependencyDeclaration | ProjectMerge | ProjectNameBinding] = {}
    """Declarations are kept without their entities and edges."""
    referenced_names: frozenset[str] = frozenset()


USAGES = Table("location usages", LocationUsage, bucket_count=64)
ROOT_COUNTS = Table("root sessions by project", int, bucket_count=1)
_STATEMENTS = Table("project statements", _ProjectStatements)
_PROJECT_BY_KEY = Table("project by location", dict[str, str])
_DESCRIPTIONS = Table("project descriptions", list[Project])
_NAMES_DIGEST = Table("project names digest", str)


class ProjectAssigner:
    """A usage's key is its location's id. Where the time of a session decides its project, it names the session."""

    def __init__(self, context: MiningContext) -> None:
        self._context, self._store = context, context.store
        self._repository = AnalysisRepository(context)

    def add_statements(self, statements: Sequence[Statement]) -> None:
        stored = self._store.get(_STATEMENTS, "") or _ProjectStatements()
        digest = compute_content_id(stored)
        stored.referenced_names |= set(iterate_referenced_names(statements))
        for statement in statements:
            if isinstance(statement, DependencyDeclaration):
                stored.by_id[statement.id] = replace(statement, entities=(), edges=(), inferred_edges=())
            elif isinstance(statement, ProjectMerge | ProjectNameBinding):
                stored.by_id[statement.id] = statement
        if compute_content_id(stored) != digest:
            self._store.put(_STATEMENTS, "", stored)
            self._context.mark_dirty(queues.PROJECTS, queues.ALL)

    def aggregate_locations(self, location_ids: Sequence[str]) -> None:
        members = self._iter_members(self._store.get_many(USAGES, location_ids))
        usages = aggregate_usages((state.location_id, *member) for state, member in members)
        self._store.put_many(USAGES, {location_id: usages.get(location_id) for location_id in location_ids})

    def assign_projects(self) -> None:
        """Mark the sessions whose project changed, and create the nodes of new projects."""
        context = self._context
        stored_projects = list_projects(context.database.read, context.tenant)
        assignment = self._create_assignment()
        # Which repository owns a contested name is known only until the stored projects are overwritten.
        if bindings := assignment.create_bindings(stored_projects):
            FactRepository(context.database, context.tenant).save_statements(*bindings)
            self.add_statements(bindings)
            assignment = self._create_assignment()

        previous = self._store.get(_PROJECT_BY_KEY, "") or {}
        changed_keys = [key for key, project in assignment.project_by_key.items() if previous.get(key) != project]
        context.mark_dirty(queues.SESSIONS, self._repository.list_ids_by_location(changed_keys) if changed_keys else ())
        context.mark_dirty(queues.SESSIONS, (key.removeprefix(_SESSION_KEY_PREFIX) for key in changed_keys))
        context.mark_dirty(queues.PROJECT_NODES, queues.ALL)
        self._store.put(_PROJECT_BY_KEY, "", assignment.project_by_key)
        self._store.put(_DESCRIPTIONS, "", assignment.describe_projects())
        self.load_project_index()
        stored_names = {project.name for project in stored_projects}
        new_projects = [project for project in context.project_index.projects if project.name not in stored_names]
        context.replace_rows(PROJECT_ROWS, (), list(map(build_project_row, new_projects)))

    def find_projects(self, states: Mapping[str, SessionState]) -> dict[str, str]:
        """Return the project of each session in `states`, by session id."""
        projects = self._store.get(_PROJECT_BY_KEY, "") or {}
        return {
            session_id: projects.get(_SESSION_KEY_PREFIX + state.deciding_id) or projects[state.location_id]
            for session_id, state in states.items()
        }

    def load_project_index(self) -> None:
        projects = self._store.get(_DESCRIPTIONS, "") or []
        counts = self._store.get_many(ROOT_COUNTS, (project.name for project in projects))
        self._context.project_index = ProjectIndex(
            [replace(project, sessions=counts.get(project.name, 0)) for project in projects]
        )

    def write_nodes(self) -> bool:
        """Return whether a project's name or aliases have changed. No session may be left in an obsolete project."""
        self.load_project_index()
        projects = self._context.project_index.projects
        self._context.replace_rows(PROJECT_ROWS, queues.ALL, list(map(build_project_row, projects)))
        names_digest = compute_content_id([(project.name, project.aliases) for project in projects])
        has_changed = self._store.get(_NAMES_DIGEST, "") != names_digest
        self._store.put(_NAMES_DIGEST, "", names_digest)
        return has_changed

    def _create_assignment(self) -> ProjectAssignment:
        stored = self._store.get(_STATEMENTS, "") or _ProjectStatements()
        statements = list(stored.by_id.values())
        usages = dict(self._store.iter_items(USAGES))
        assignment = ProjectAssignment(usages, statements, stored.referenced_names)
        if not (keys := assignment.list_time_dependent_keys()):
            return assignment
        members = self._iter_members({key: usages.pop(key) for key in keys})
        usages |= aggregate_usages((_SESSION_KEY_PREFIX + state.deciding_id, *member) for state, member in members)
        return ProjectAssignment(usages, statements, stored.referenced_names)

    def _iter_members(
        self, usages: Mapping[str, LocationUsage]
    ) -> Iterator[tuple[SessionState, tuple[Location, SessionOutline, bool]]]:
        for record in self._repository.iter_records(self._repository.list_ids_by_location(usages)):
            state = record.state
            yield state, (usages[state.location_id].location, record.outline, state.deciding_id == record.id)
