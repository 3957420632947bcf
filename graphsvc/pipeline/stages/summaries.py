"""Places analysed sessions in their projects, and hands each changed one to the miners."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import batched
from typing import Any, NamedTuple

from msgspec.structs import replace

from graphsvc.analysis.session_lineage import SessionLineage, find_copied_keys, sort_by_precedence
from graphsvc.domain.ids import compute_content_id
from graphsvc.domain.session_episodes import SessionEpisodes
from graphsvc.mining.consolidation_context import ConsolidationContext
from graphsvc.mining.keyed_store import Table
from graphsvc.mining.miner import Miner, SessionChange
from graphsvc.pipeline.derived_rows import build_session_row
from graphsvc.pipeline.stages import queues
from graphsvc.pipeline.stages.analysis import SessionAnalyzer, get_reused_call_ids
from graphsvc.pipeline.stages.projects import ROOT_COUNTS, ProjectAssigner
from graphsvc.pipeline.stages.repository import RECORDS_PER_READ, AnalysisRepository, SessionRecord, SummaryBasis

MAX_BATCH_SIZE = 40_000
"""The number of steps and turns after which a batch commits."""
MAX_BATCH_SESSIONS = 1000
GLOBAL_STEP_GROWTH = 0.1
"""The share by which the history must change before the global steps run again."""
SMALL_HISTORY_SIZE = 2000
"""The number of steps and turns below which every change runs the global steps."""

_MEMBER_COUNTS = Table("sessions by project and root", int, bucket_count=256)
_SIZES = Table("history sizes", int, bucket_count=1)


class _Placement(NamedTuple):
    record: SessionRecord
    project: str
    is_root_stored: bool
    copied_keys: frozenset[str]

    def get_basis(self) -> SummaryBasis:
        state, copied_digest = self.record.state, compute_content_id(self.copied_keys)
        is_internal = self.record.outline.is_internal
        return SummaryBasis(
            state.revision, state.root_id, self.is_root_stored, self.project, copied_digest, state.size, is_internal
        )


class SessionSummarizer:
    def __init__(self, context: ConsolidationContext, miners: Sequence[Miner[Any]]) -> None:
        self._context, self._miners = context, miners
        self._repository = AnalysisRepository(context)

    def summarize_lineages(self, session_ids: Sequence[str]) -> None:
        """Summarize each session in the lineages of `session_ids` whose `SummaryBasis` changed.

        Each batch commits while the next is loaded and summarized."""
        batch: list[_Placement] = []
        batch_size = 0
        for placement in self._iter_placements(session_ids):
            if placement.get_basis() != placement.record.state.summarized:
                batch.append(placement)
                batch_size += placement.record.state.size
            if batch_size >= MAX_BATCH_SIZE or len(batch) == MAX_BATCH_SESSIONS:
                self._summarize_batch(batch)
                self._context.start_commit()
                batch, batch_size = [], 0
        if batch:
            self._summarize_batch(batch)
        self._context.wait_for_writes()

    def mark_global_steps(self) -> None:
        """Mark the global steps as due if enough has changed since they last were. Call it after the last batch."""
        sizes = self._context.store.get_many(_SIZES, ("total", "changed"))
        total_size, changed_size = sizes.get("total", 0), sizes.get("changed", 0)
        is_due = total_size < SMALL_HISTORY_SIZE or changed_size >= GLOBAL_STEP_GROWTH * (total_size - changed_size)
        if changed_size and is_due:
            self._context.store.put(_SIZES, "changed", None)
            for miner in self._miners:
                if miner.has_global_step:
                    self._context.mark_dirty(queues.get_global_queue(miner.name), queues.ALL)

    def _iter_placements(self, session_ids: Sequence[str]) -> Iterator[_Placement]:
        reused_call_ids = get_reused_call_ids(self._context)
        seen_ids: set[str] = set()
        for batch in batched(session_ids, RECORDS_PER_READ, strict=False):
            records = self._repository.load_lineages(set(batch) - seen_ids)
            seen_ids.update(records)
            projects = ProjectAssigner(self._context).find_projects({key: item.state for key, item in records.items()})
            members_by_root = defaultdict(list)
            for record in records.values():
                members_by_root[record.state.root_id].append(record.outline)
            for root_id, members in members_by_root.items():
                lineage = SessionLineage(root_id, sort_by_precedence(members))
                for session_id, copied_keys in find_copied_keys(lineage, reused_call_ids, projects).items():
                    yield _Placement(records[session_id], projects[session_id], root_id in records, copied_keys)

    def _summarize_batch(self, placements: Sequence[_Placement]) -> None:
        context = self._context
        records = [placement.record for placement in placements]
        copied_keys = {placement.record.id: placement.copied_keys for placement in placements}
        if SessionAnalyzer(context).update_episodes(records, copied_keys, {}):
            context.flush()
        sessions = self._load_sessions(placements)
        summaries_by_miner = [{session.id: miner.summarize(session) for session in sessions} for miner in self._miners]
        context.wait_for_writes()
        context.write("derived/write_sessions", rows=list(map(build_session_row, sessions)))
        for miner, summaries in zip(self._miners, summaries_by_miner, strict=True):
            previous = context.store.get_many(miner.summaries, summaries) if miner.summaries else {}
            if miner.summaries:
                context.store.put_many(miner.summaries, summaries)
            miner.apply_sessions(
                [SessionChange(session, previous.get(session.id), summaries[session.id]) for session in sessions],
                context,
            )
        bases = [(placement.record.state.summarized, placement.get_basis()) for placement in placements]
        self._count_roots(bases)
        self._count_growth(bases)
        for record, (_, basis) in zip(records, bases, strict=True):
            record.state.summarized = basis
        self._repository.save_states(records)

    def _load_sessions(self, placements: Sequence[_Placement]) -> list[SessionEpisodes]:
        context = self._context
        stored = context.episodes.load_episodes(key for item in placements for key in item.record.state.episode_ids)
        sessions = []
        for record, project, *_ in placements:
            outline, root_id = record.outline, record.state.root_id
            episodes = tuple(replace(stored[key], root_id=root_id, project=project) for key in record.state.episode_ids)
            context.cache.add(episodes)
            sessions.append(
                SessionEpisodes(outline.header, root_id, project, episodes, outline.ended_at, outline.is_internal)
            )
        return sessions

    def _count_roots(self, bases: Sequence[tuple[SummaryBasis | None, SummaryBasis]]) -> None:
        """A project counts each root session of which it has a member that is not internal."""
        deltas: Counter[str] = Counter()
        projects = {}
        for old, new in bases:
            for basis, delta in ((old, -1), (new, 1)):
                if basis and not basis.is_internal:
                    key = compute_content_id(basis.project, basis.root_id)
                    deltas[key] += delta
                    projects[key] = basis.project
        root_deltas: Counter[str] = Counter()
        for key, count in self._context.store.add_counts(_MEMBER_COUNTS, deltas).items():
            root_deltas[projects[key]] += (count > 0) - (count - deltas[key] > 0)
        self._context.store.add_counts(ROOT_COUNTS, root_deltas)
        self._context.mark_dirty(queues.PROJECT_NODES, queues.ALL)

    def _count_growth(self, bases: Sequence[tuple[SummaryBasis | None, SummaryBasis]]) -> None:
        deltas = {"total": 0, "changed": 0}
        for old, new in bases:
            growth = new.size - (old.size if old else 0)
            has_moved = old and (old.project, old.root_id) != (new.project, new.root_id)
            deltas["total"] += growth
            deltas["changed"] += max(new.size if has_moved else abs(growth), 1)
        self._context.store.add_counts(_SIZES, deltas)
