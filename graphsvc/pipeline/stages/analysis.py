"""Analyses each changed session once, stores its episodes, and relates it to the sessions that are analysed already."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from graphsvc.analysis.episodes import build_episodes
from graphsvc.analysis.projects.locations import Location, LocationUsage, get_location, is_extension
from graphsvc.analysis.session_lineage import (
    SessionLineage,
    find_copied_keys,
    find_deciding_ids,
    find_reused_call_ids,
    group_lineages,
)
from graphsvc.analysis.sessions import AnalyzedSession, analyze_session
from graphsvc.domain.ids import compute_content_id
from graphsvc.mining.consolidation_context import ConsolidationContext
from graphsvc.mining.episode_repository import measure_episode
from graphsvc.mining.keyed_store import Table
from graphsvc.pipeline.derived_rows import EPISODE_ROWS, build_episode_row
from graphsvc.pipeline.stages import queues
from graphsvc.pipeline.stages.projects import USAGES
from graphsvc.pipeline.stages.repository import AnalysisRepository, SessionRecord, SessionState
from graphsvc.pipeline.stages.term_filter import TermFilter
from graphsvc.storage.database import Row
from graphsvc.storage.fact_repository import FactRepository

MAX_BATCH_SIZE = 20_000
"""The number of steps and turns after which a batch commits."""
MAX_BATCH_SESSIONS = 500

REUSED_CALL_IDS = Table("reused call ids", frozenset[str])


def get_reused_call_ids(context: ConsolidationContext) -> frozenset[str]:
    return context.store.get(REUSED_CALL_IDS, "") or frozenset()


class SessionAnalyzer:
    def __init__(self, context: ConsolidationContext, term_filter: TermFilter | None = None) -> None:
        self._context = context
        self._repository = AnalysisRepository(context, term_filter)
        self._facts = FactRepository(context.database, context.tenant)

    def analyze_changes(self, after_revision: int) -> None:
        """Analyse the sessions that changed after `after_revision`. Each batch commits while the next is analysed."""
        revisions = self._repository.list_unanalyzed(after_revision)
        batch: dict[str, AnalyzedSession] = {}
        batch_size = 0
        for session in map(analyze_session, self._facts.iter_sessions(list(revisions))):
            batch[session.header.id] = session
            batch_size += sum(len(turn.steps) + 1 for turn in session.turns)
            if batch_size >= MAX_BATCH_SIZE or len(batch) == MAX_BATCH_SESSIONS:
                self._store_batch(batch, revisions)
                batch, batch_size = {}, 0
        if batch:
            self._store_batch(batch, revisions)
        self._context.wait_for_writes()

    def update_episodes(
        self,
        records: Sequence[SessionRecord],
        copied_keys: Mapping[str, frozenset[str]],
        analyzed: Mapping[str, AnalyzedSession],
    ) -> bool:
        """Store the episodes of each of `records` that is in `analyzed` or has other copied keys; update its state.

        Return whether a row changed."""
        digests = {record.id: compute_content_id(copied_keys[record.id]) for record in records}
        states = {
            record.id: record.state
            for record in records
            if record.id in analyzed or record.state.copied_digest != digests[record.id]
        }
        sessions = [analyzed[session_id] for session_id in states if session_id in analyzed]
        sessions += map(analyze_session, self._facts.iter_sessions([key for key in states if key not in analyzed]))
        rows: list[Row] = []
        for session in sessions:
            session_id, state = session.header.id, states[session.header.id]
            episodes = build_episodes(session, state.root_id, "", copied_keys[session_id])
            state.copied_digest = digests[session_id]
            state.episode_ids = tuple(episode.id for episode in episodes)
            state.size = sum(map(measure_episode, episodes))
            self._context.cache.add(episodes)
            rows += (build_episode_row(episode, self._context.tenant) for episode in episodes)
        return bool(self._context.replace_rows(EPISODE_ROWS, states, rows))

    def _store_batch(self, batch: Mapping[str, AnalyzedSession], revisions: Mapping[str, int]) -> None:
        context, repository = self._context, self._repository
        outlines = {session_id: session.get_outline() for session_id, session in batch.items()}
        context.wait_for_writes()
        known_reused_ids = get_reused_call_ids(context)
        stored = repository.load_lineages({*batch, *repository.find_related_ids(outlines.values(), known_reused_ids)})
        records = {key: SessionRecord(record.outline, replace(record.state)) for key, record in stored.items()}
        for session_id, outline in outlines.items():
            state = records[session_id].state if session_id in records else SessionState(0)
            records[session_id] = SessionRecord(outline, replace(state, revision=revisions[session_id]))

        all_outlines = [record.outline for record in records.values()]
        reused_ids = known_reused_ids | find_reused_call_ids(all_outlines)
        locations: dict[str, Location] = {}
        copied_keys: dict[str, frozenset[str]] = {}
        for lineage in group_lineages(all_outlines, reused_ids):
            locations |= _assign_roots(lineage, records)
            # Projects are not assigned yet. If the members turn out not to share one, summarizing corrects this.
            copied_keys |= find_copied_keys(lineage, reused_ids, defaultdict(str))
        self.update_episodes([records[session_id] for session_id in batch], copied_keys, batch)

        changed = [record for key, record in records.items() if key in batch or record.state != stored[key].state]
        self._update_usages(changed, stored, locations)
        if reused_ids == known_reused_ids:
            repository.save_outlines([record for record in changed if record.id in batch], reused_ids)
            repository.save_states([record for record in changed if record.id not in batch])
        else:
            context.store.put(REUSED_CALL_IDS, "", reused_ids)
            repository.save_outlines(changed := list(records.values()), reused_ids)
        context.mark_dirty(queues.PROJECTS, queues.ALL)
        context.mark_dirty(queues.SESSIONS, (record.id for record in changed))
        context.start_commit()

    def _update_usages(
        self, records: Sequence[SessionRecord], stored: Mapping[str, SessionRecord], locations: Mapping[str, Location]
    ) -> None:
        """A usage cannot subtract a session, so one that loses something is marked to be aggregated again."""
        usages = self._context.store.get_many(USAGES, locations)
        for record in records:
            state, old = record.state, stored.get(record.id)
            is_deciding = state.deciding_id == record.id
            is_counted = bool(
                old
                and (old.state.location_id, old.state.deciding_id == record.id) == (state.location_id, is_deciding)
                and is_extension(old.outline, record.outline)
            )
            if old and not is_counted:
                self._context.mark_dirty(queues.LOCATIONS, [old.state.location_id])
            usage = usages.setdefault(state.location_id, LocationUsage(locations[state.location_id]))
            usage.add_session(record.outline, is_deciding=is_deciding, is_counted=is_counted)
        self._context.store.put_many(USAGES, usages)


def _assign_roots(lineage: SessionLineage, records: Mapping[str, SessionRecord]) -> dict[str, Location]:
    """Set the root, deciding session and location in the state of each member. Return those locations by id."""
    locations = {}
    for session_id, deciding_id in find_deciding_ids(lineage).items():
        state, location = records[session_id].state, get_location(records[deciding_id].outline)
        state.root_id, state.deciding_id, state.location_id = lineage.root_id, deciding_id, location.id
        locations[state.location_id] = location
    return locations
