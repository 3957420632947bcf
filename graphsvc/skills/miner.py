"""Keeps the nodes of candidates and skills current. The dirty keys are those of `catalog.KeyKind`."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property

from graphsvc.domain.entities import EntityAccess
from graphsvc.domain.erasure import ErasureRecord
from graphsvc.domain.session_episodes import SessionEpisodes
from graphsvc.domain.statements import Statement
from graphsvc.entities.models import BlastRadius
from graphsvc.entities.tables import load_blast_radii
from graphsvc.mining.context import MiningContext
from graphsvc.mining.keyed_store import Table
from graphsvc.mining.miner import Miner, SessionChange
from graphsvc.pitfalls.models import Pitfall
from graphsvc.pitfalls.repository import load_active_pitfalls
from graphsvc.recurrence.cluster_loader import load_clusters
from graphsvc.recurrence.models import Cluster, ClusterDefinition
from graphsvc.recurrence.stored_state import CLUSTERS
from graphsvc.skills.catalog import CatalogState, KeyKind, update_catalog
from graphsvc.skills.compiler.candidates import Refusal
from graphsvc.skills.evidence import ClusterRun
from graphsvc.skills.lifecycle import SkillStatus
from graphsvc.skills.models import Candidate, Decision, DecisionEvidence, Draft, SkillOutcome
from graphsvc.skills.repository import SkillRepository
from graphsvc.skills.rows import CANDIDATE_ROWS, REFUSAL_ROWS, SKILL_ROWS, build_candidate_row, build_skill_row
from graphsvc.skills.updates import MAX_OUTCOMES
from graphsvc.skills.usage import SkillUse, list_skill_uses
from graphsvc.skills.written import WrittenSkill
from graphsvc.storage.fact_repository import FactRepository

_STATE = Table("catalog/state", CatalogState)
_LATEST_USES = Table("catalog/latest uses", list[SkillUse])
_USE_COUNTS = Table("catalog/use counts", int, 16)
"""Both are keyed by the name of a skill or command."""


class CatalogMiner(Miner[list[SkillUse]]):
    name = "catalog"
    version = 2
    summaries = Table("summaries/catalog", list[SkillUse])
    statement_types = (Decision, SkillOutcome, Draft, WrittenSkill, ErasureRecord)
    keys_per_batch = 500

    def summarize(self, session: SessionEpisodes) -> list[SkillUse] | None:
        return [use for episode in session.episodes for use in list_skill_uses(episode)] or None

    def apply_sessions(self, changes: Sequence[SessionChange[list[SkillUse]]], context: MiningContext) -> None:
        old_uses = {use for change in changes for use in change.old or ()}
        new_uses = {use for change in changes for use in change.new or ()}
        deltas = Counter(use.name for use in new_uses - old_uses)
        deltas.subtract(use.name for use in old_uses - new_uses)
        context.store.add_counts(_USE_COUNTS, deltas)
        stored = context.store.get_many(_LATEST_USES, deltas)
        uses_by_name: dict[str, list[SkillUse]] = defaultdict(list)
        kept_uses = {use for uses in stored.values() for use in uses} - old_uses
        for use in sorted(kept_uses | new_uses, key=lambda use: (use.started_at, use.episode_id)):
            uses_by_name[use.name].append(use)
        context.store.put_many(_LATEST_USES, {name: uses_by_name[name][-MAX_OUTCOMES:] or None for name in deltas})
        context.mark_dirty(self.name, map(KeyKind.USE.format_key, deltas))

    def apply_statements(self, statements: Sequence[Statement], context: MiningContext) -> None:
        keys, outcome_skill_ids = [], set()
        for statement in statements:
            match statement:
                case Decision():
                    keys.append(KeyKind.DECISION.format_key(statement.skill_id))
                case SkillOutcome():
                    outcome_skill_ids.add(statement.skill_id)
                case ErasureRecord():
                    outcome_skill_ids.update(statement.skill_ids)
                case Draft():
                    keys.append(KeyKind.DRAFT.format_key())
                case WrittenSkill():
                    keys.append(KeyKind.WRITTEN_SKILL.format_key(statement.id))
        keys += map(KeyKind.OUTCOME.format_key, outcome_skill_ids)
        skills = filter(None, map(SkillRepository(context.database, context.tenant).find_skill, outcome_skill_ids))
        keys += (KeyKind.USE.format_key(skill.name) for skill in skills if skill.status is SkillStatus.HAND_WRITTEN)
        context.mark_dirty(self.name, keys)

    def apply_project_names(self, context: MiningContext) -> None:
        context.mark_dirty(self.name, [KeyKind.PROJECT_NAMES.format_key()])

    def update_keys(self, keys: Sequence[str], context: MiningContext) -> None:
        state = context.store.get(_STATE, "") or CatalogState()
        changes = update_catalog(state, keys, _StoredSources(context))
        if changes.new_evidence:
            FactRepository(context.database, context.tenant).save_statements(*changes.new_evidence)
        context.store.put(_STATE, "", state)
        results = changes.results
        refusals = [
            {"id": key, "digest": str(result)} for key, result in results.items() if isinstance(result, Refusal)
        ]
        candidates = [build_candidate_row(result) for result in results.values() if isinstance(result, Candidate)]
        list_statements = SkillRepository(context.database, context.tenant).list_statements
        skills = [
            build_skill_row(
                skill, list_statements(DecisionEvidence, skill.id) if skill.decisions else (), context.project_index
            )
            for skill in filter(None, changes.skills.values())
        ]
        context.replace_rows(REFUSAL_ROWS, results.keys(), refusals)
        context.replace_rows(CANDIDATE_ROWS, results.keys(), candidates)
        context.replace_rows(SKILL_ROWS, changes.skills.keys(), skills)


class _StoredSources:
    """Implements `CatalogSources` for one batch of keys."""

    def __init__(self, context: MiningContext) -> None:
        self._context = context
        self._repository = SkillRepository(context.database, context.tenant)
        self._pitfalls: dict[str, Pitfall] = {}
        self._loaded_projects: set[str] = set()

    def list_statements[S: Statement](self, statement_type: type[S]) -> list[S]:
        return self._context.list_statements(statement_type)

    def list_reported_outcomes(self, skill_id: str) -> list[SkillOutcome]:
        return self._repository.list_statements(SkillOutcome, skill_id)

    def list_definitions(self) -> list[ClusterDefinition]:
        return self._definitions

    def load_clusters(self, ids: Collection[str], success_count: int) -> Mapping[str, Cluster]:
        return load_clusters(self._context, ids, success_count)

    def list_episode_runs(self, episode_ids: Collection[str]) -> list[ClusterRun]:
        return self._repository.list_episode_runs(episode_ids)

    def list_cluster_runs(self, cluster_id: str, since: float | None, until: float | None) -> list[ClusterRun]:
        return self._repository.list_cluster_runs(cluster_id, since, until)

    def list_active_pitfalls(self, projects: Collection[str]) -> list[Pitfall]:
        """Each pitfall is read once, although it can affect many projects."""
        project_set = set(projects)
        if missing_projects := project_set - self._loaded_projects:
            loaded = load_active_pitfalls(
                self._context.database, self._context.tenant, missing_projects, self._pitfalls
            )
            self._pitfalls |= {pitfall.id: pitfall for pitfall in loaded}
            self._loaded_projects |= missing_projects
        return [pitfall for pitfall in self._pitfalls.values() if not project_set.isdisjoint(pitfall.projects)]

    def find_blast_radii(self, accesses: Collection[tuple[EntityAccess, str]]) -> list[BlastRadius]:
        return load_blast_radii(self._context.store, accesses)

    def list_uses(self, name: str) -> list[SkillUse]:
        return self._context.store.get(_LATEST_USES, name) or []

    def get_use_counts(self, names: Collection[str]) -> dict[str, int]:
        return self._context.store.get_many(_USE_COUNTS, names)

    @cached_property
    def _definitions(self) -> list[ClusterDefinition]:
        return [stored.definition for _, stored in self._context.store.iter_items(CLUSTERS)]
