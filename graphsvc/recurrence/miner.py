"""Keeps the recurrence map up to date during consolidation."""

from collections.abc import Sequence

from graphsvc.domain.session_episodes import SessionEpisodes
from graphsvc.domain.statements import Statement
from graphsvc.mining.context import DIRTY_KEYS, MiningContext
from graphsvc.mining.miner import Miner, SessionChange
from graphsvc.recurrence.models import RequestEmbedding, SessionAnnotation
from graphsvc.recurrence.outlines import SessionOutline, build_session_outline
from graphsvc.recurrence.search_keys import format_request_key
from graphsvc.recurrence.stored_state import CLUSTERS, MINER_NAME, OUTLINES, POSTINGS, STEP_COUNTS
from graphsvc.recurrence.updates.cluster_update import revalidate_clusters
from graphsvc.recurrence.updates.reclustering import recluster_sessions
from graphsvc.recurrence.updates.session_update import SessionUpdate

MAX_JOINED_EMBEDDINGS = 100
"""More new embeddings than this at once, as when the model is turned on, start the global step."""
MAX_SMALL_HISTORY_STEPS = 40_000
SMALL_GROWTH = 0.025
"""A small history is clustered again when it has grown by this share, since a few sessions change its procedures."""
_GLOBAL_STEP_KEY = ""
_TOTAL_KEY, _ADDED_KEY = "total", "added"


class ClusterMiner(Miner[SessionOutline]):
    """A dirty key is the id of a session or of a cluster, or `_GLOBAL_STEP_KEY`."""

    name = MINER_NAME
    summaries = OUTLINES
    statement_types = (RequestEmbedding, SessionAnnotation)
    keys_per_batch = 50

    def summarize(self, session: SessionEpisodes) -> SessionOutline:
        return build_session_outline(session.episodes)

    def apply_sessions(self, changes: Sequence[SessionChange[SessionOutline]], context: MiningContext) -> None:
        context.mark_dirty(self.name, [change.session.id for change in changes])
        delta = sum(_count_steps(change.new) - _count_steps(change.old) for change in changes)
        counts = context.store.add_counts(STEP_COUNTS, {_TOTAL_KEY: delta, _ADDED_KEY: delta})
        if counts[_TOTAL_KEY] <= MAX_SMALL_HISTORY_STEPS and counts[_ADDED_KEY] >= SMALL_GROWTH * counts[_TOTAL_KEY]:
            context.mark_dirty(self.name, [_GLOBAL_STEP_KEY])

    def apply_statements(self, statements: Sequence[Statement], context: MiningContext) -> None:
        context.mark_dirty(self.name, [item.session_id for item in statements if isinstance(item, SessionAnnotation)])
        keys = [format_request_key(item.wording_id) for item in statements if isinstance(item, RequestEmbedding)]
        if len(keys) > MAX_JOINED_EMBEDDINGS:
            context.mark_dirty(self.name, [_GLOBAL_STEP_KEY])
        else:
            for session_ids in context.store.get_many(POSTINGS, keys).values():
                context.mark_dirty(self.name, session_ids)

    def run_global_step(self, context: MiningContext) -> None:
        recluster_sessions(context)
        context.store.put(STEP_COUNTS, _ADDED_KEY, None)
        mark_ids = [key for key, mark in context.store.iter_items(DIRTY_KEYS) if mark.queue == self.name]
        context.store.put_many(DIRTY_KEYS, dict.fromkeys(mark_ids))

    def update_keys(self, keys: Sequence[str], context: MiningContext) -> None:
        if _GLOBAL_STEP_KEY in keys:
            self.run_global_step(context)
        elif sessions := context.store.get_many(OUTLINES, keys):
            SessionUpdate(context, sessions).apply()
            # A cluster is revalidated from its stored traces, so it waits until those of `sessions` are committed.
            context.mark_dirty(self.name, set(keys).difference(sessions))
        else:
            revalidate_clusters(context, context.store.get_many(CLUSTERS, keys))


def _count_steps(session: SessionOutline | None) -> int:
    """A request counts as a step, so that a history with no calls grows too."""
    return sum(episode.step_count + 1 for episode in session.episodes) if session else 0
