"""One tenant's services, wired together. GraphQL, hooks, MCP and the workbench all call this object."""

from collections.abc import Callable

from graphsvc.distillation.handler import JobHandler
from graphsvc.distillation.pitfalls.service import PitfallHandler
from graphsvc.distillation.preferences.service import PreferenceHandler
from graphsvc.distillation.service import DistillationService
from graphsvc.distillation.skills.service import SkillHandler
from graphsvc.domain.declarations import DependencyDeclaration
from graphsvc.domain.errors import InvalidInputError, NotFoundError
from graphsvc.domain.projects import ProjectMerge
from graphsvc.domain.statements import Statement
from graphsvc.entities.declarations import DependencyImport, plan_import
from graphsvc.entities.extractors import Extractor
from graphsvc.entities.models import LinkSettings
from graphsvc.entities.repository import EntityRepository
from graphsvc.entities.service import EntityService
from graphsvc.llm.gateway import LlmGateway
from graphsvc.mining.episode_repository import EpisodeRepository
from graphsvc.pipeline.archive_repository import ArchiveRepository
from graphsvc.pipeline.decisions import DecisionWriter
from graphsvc.pipeline.entity_linking import LinkRun, link_entities
from graphsvc.pipeline.offloading import OffloadingConsolidator
from graphsvc.pipeline.statement_types import BOOKKEEPING_TYPES, REVIEW_TYPES
from graphsvc.pitfalls.repository import PitfallRepository
from graphsvc.pitfalls.service import PitfallService
from graphsvc.preflight.index import Snapshot
from graphsvc.preflight.service import PreflightService
from graphsvc.preflight.session_store import SessionStore
from graphsvc.preflight.snapshot_cache import SnapshotCache
from graphsvc.recurrence.service import RecurrenceService
from graphsvc.reports.service import ReportService
from graphsvc.rules.service import RuleService
from graphsvc.sessions.service import SessionService
from graphsvc.skills.lifecycle import Skill
from graphsvc.skills.service import SkillService
from graphsvc.storage.conditional_writes import ConditionalWriter, StatementReader
from graphsvc.storage.database import Database
from graphsvc.storage.fact_repository import FactRepository
from graphsvc.storage.tenant_repository import ConsolidationProgress, NodeCounts, TenantRepository
from graphsvc.usage.service import UsageService

_MAX_SCANNED_ROWS = 1000


class Tenant:
    def __init__(
        self, database: Database, name: str, lease_holder: str, session_store: SessionStore | None = None
    ) -> None:
        self.name, self._database = name, database
        self.facts = FactRepository(database, name)
        self.statements = StatementReader(database.read, name)
        self.writer = ConditionalWriter(database, name)
        self.archive = ArchiveRepository(database, name)
        self.consolidator = OffloadingConsolidator(database, name, lease_holder)
        self.episodes = EpisodeRepository(database, name)
        self.llm = LlmGateway(self.facts)
        self.recurrence = RecurrenceService(database, name)
        self.sessions = SessionService(database, name, lambda: self.snapshot.project_index.projects)
        self.entities = EntityService(EntityRepository(database, name))
        self.pitfall_repository = PitfallRepository(database, name)
        self.snapshot_cache = SnapshotCache(database, name)
        self._decision_writer = DecisionWriter(database, name, self.snapshot_cache.apply_decisions)
        self.review = SkillService(database, name, self._decision_writer)
        self.rules = RuleService(database, name, self._decision_writer)
        self.preferences = PreferenceHandler(database, name)
        self.advice = PitfallHandler(database, name, lambda: self.snapshot.pitfalls)
        handlers: list[JobHandler] = [self.preferences, SkillHandler(database, name, self.consolidate), self.advice]
        self.distillation = DistillationService(database, name, self._decision_writer, handlers)
        self.preflight = PreflightService(lambda: self.snapshot, session_store)
        self.pitfalls = PitfallService(self.pitfall_repository, lambda: self.snapshot.pitfalls, self.save_statement)
        self.usage = UsageService(database, name)
        self.reports = ReportService(
            self.usage, self.recurrence, self.pitfalls, self.rules, self.review, self.list_offered_skills
        )
        self.extraction_model: Callable[[str], str] | None = None
        self._repository = TenantRepository(database, name)

    @property
    def snapshot(self) -> Snapshot:
        return self.snapshot_cache.snapshot

    def consolidate(self) -> None:
        self.consolidator.consolidate()
        self.refresh()

    def drain_queues(self) -> None:
        """Consolidate until no miner has deferred keys. Each consolidation also takes in what was stored meanwhile."""
        self.consolidate()
        while self._repository.get_state().has_deferred_keys:
            self.consolidate()

    def rebuild(self) -> None:
        self.archive.invalidate_derived_nodes()
        self.consolidate()

    def refresh(self) -> None:
        self.snapshot_cache.refresh()

    def import_dependencies(self, declaration: DependencyDeclaration) -> DependencyImport:
        def build_statements(reader: StatementReader) -> tuple[list[Statement], DependencyImport]:
            plan = plan_import(declaration, reader.read_by_type(DependencyDeclaration), self.snapshot.project_index)
            return plan.statements, plan

        plan = self.writer.write_statements(build_statements)
        self.consolidate()
        return plan

    def link_entities(self, extractor: Extractor | None, settings: LinkSettings, max_episodes: int) -> LinkRun:
        return link_entities(self._database, self.name, self.consolidate, extractor, settings, max_episodes)

    def get_counts(self) -> NodeCounts:
        return self._repository.count_nodes()

    def get_progress(self) -> ConsolidationProgress:
        return self._repository.get_progress()

    def list_offered_skills(self, project: str | None) -> list[Skill]:
        return self.review.list_offered_skills(project, self.snapshot.project_index)

    def resolve_project_name(self, name: str | None) -> str | None:
        return self.snapshot.project_index.find_project(name, None)

    def is_known_project(self, name: str) -> bool:
        """Return whether `name` is a project's current or former name, or has rules, skills or candidates."""
        project_index = self.snapshot.project_index
        name = project_index.resolve_name(name)
        return (
            any(project.name == name for project in project_index.projects)
            or any(rule.content.project for rule in self.rules.list_rules(name, None, None, _MAX_SCANNED_ROWS))
            or any(candidate.projects for candidate in self.review.list_candidates(name, _MAX_SCANNED_ROWS, 0))
            or any(version.projects for skill in self.list_offered_skills(name) for version in skill.versions[-1:])
        )

    def save_statement(self, statement: Statement) -> None:
        """Store `statement`, and return once queries reflect it."""
        if isinstance(statement, REVIEW_TYPES):
            self._decision_writer.write_statements(lambda _: ([statement], None))
            return
        self.facts.save_statements(statement)
        if not isinstance(statement, BOOKKEEPING_TYPES):
            self.consolidate()

    def merge_projects(self, source: str, target: str) -> str:
        self.consolidate()
        project_index = self.snapshot.project_index
        names = [project.name for project in project_index.projects]
        for name in (source, target):
            if project_index.resolve_name(name) not in names:
                raise NotFoundError(
                    f"There is no project named {name!r}. The projects are: {', '.join(names) or 'none'}."
                )
        if source == target:
            raise InvalidInputError(f"{source!r} cannot be merged into itself.")
        source, target = project_index.resolve_name(source), project_index.resolve_name(target)
        if source != target:
            self.save_statement(ProjectMerge(source, target))
        return target
