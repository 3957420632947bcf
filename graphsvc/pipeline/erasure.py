"""Plans and commits `forget`: the removal of a session with its forks and subagents, or of a project."""

import time
from collections.abc import Collection, Sequence

from msgspec.structs import replace

from graphsvc.analysis.projects.project_index import ProjectIndex
from graphsvc.domain.erasure import ErasureRecord
from graphsvc.domain.errors import NotFoundError
from graphsvc.domain.ids import compute_content_id
from graphsvc.domain.sessions import Session
from graphsvc.pipeline.archive_repository import Erasure
from graphsvc.pipeline.erasure_repository import SessionAssignment
from graphsvc.pipeline.erasure_scope import ErasureScope
from graphsvc.pipeline.statement_types import STATEMENT_DECODER
from graphsvc.pipeline.tenant import Tenant
from graphsvc.rules.models import RuleStatus

_UNLIMITED = 2**31 - 1


def plan_erasure(tenant: Tenant, session_id: str | None, project: str | None, actor: str) -> Erasure:
    return _Planner(tenant, session_id, project, actor).plan_or_resume()


def erase(tenant: Tenant, session_id: str | None, project: str | None, actor: str) -> Erasure:
    planner = _Planner(tenant, session_id, project, actor)
    planned = planner.plan_or_resume()
    if not (planned.session_ids or planned.statement_ids):
        return planned
    return tenant.archive.erase(get_request_id(session_id, project), planned, planner.revision, planner.update_plan)


def get_request_id(session_id: str | None, project: str | None) -> str:
    return compute_content_id("forget", ascii(session_id), ascii(project))


class _Planner:
    """Consolidates the tenant, and plans from the derived nodes. They reflect at least `revision`."""

    def __init__(self, tenant: Tenant, session_id: str | None, project: str | None, actor: str) -> None:
        self._tenant, self._session_id, self._project, self._actor = tenant, session_id, project, actor
        self.revision = tenant.facts.get_revision()
        tenant.consolidate()
        self._sources = tenant.archive.load_erasure_sources()

    def plan_or_resume(self) -> Erasure:
        """Return the erasure to commit. It is empty for the retry of a request that failed after its commit."""
        try:
            return self._build_erasure()
        except NotFoundError:
            if self._tenant.archive.is_forget_unfinished(get_request_id(self._session_id, self._project)):
                return Erasure([], [], ErasureRecord(self._actor, time.time(), 0, ()))
            raise

    def update_plan(self, planned: Erasure, sessions: Sequence[Session], relative_ids: Collection[str]) -> Erasure:
        """Plan again with the `sessions` stored since `revision`. Those in `relative_ids` continue a planned one."""
        assignments = {assignment.session_id: assignment for assignment in self._sources.assignments}
        project_index = ProjectIndex(self._sources.projects)
        for session in sessions:
            if session.id in relative_ids and planned.session_ids and session.id not in planned.session_ids:
                assignments[session.id] = replace(assignments[planned.session_ids[0]], session_id=session.id)
            elif session.id not in assignments:
                directory = session.checkout or session.cwd or ""
                project = project_index.find_project(session.project, None) or project_index.choose_scan_project(
                    directory, session.repository or directory, session.remote
                )
                assignments[session.id] = SessionAssignment(session.id, session.id, project)
        self._sources = replace(self._sources, assignments=list(assignments.values()))
        return self._build_erasure()

    def _build_erasure(self) -> Erasure:
        tenant = self._tenant
        scope = ErasureScope(
            self._sources,
            list(tenant.facts.list_statements_changed_after(0, STATEMENT_DECODER)),
            tenant.rules.list_rules(None, RuleStatus.REMOVED, None, _UNLIMITED),
            self._session_id,
            self._project,
        )
        affected_skill_ids = tuple(tenant.review.list_dependent_skill_ids(scope.session_ids, scope.draft_ids))
        record = ErasureRecord(self._actor, time.time(), len(scope.session_ids), affected_skill_ids)
        return Erasure(scope.session_ids, scope.statement_ids, record, scope.replacements)
