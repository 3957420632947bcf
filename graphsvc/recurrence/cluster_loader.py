"""Loads stored clusters with a bounded sample of their runs, for the features that are derived from clusters."""

from collections.abc import Collection, Iterable, Iterator, Sequence

from msgspec.structs import asdict

from graphsvc.domain.episodes import Verdict
from graphsvc.mining.context import MiningContext
from graphsvc.recurrence.models import (
    Cluster,
    IrrelevantStep,
    RequestEmbedding,
    SessionAnnotation,
    TraceReference,
)
from graphsvc.recurrence.outlines import EpisodeOutline
from graphsvc.recurrence.repository import RecurrenceRepository
from graphsvc.recurrence.stored_state import CLUSTERS
from graphsvc.recurrence.tasks import EmbeddingsByRequest
from graphsvc.recurrence.traces import build_trace, remove_irrelevant_steps

SAMPLE_SUCCESS_COUNT = 64
MAX_SAMPLE_SIZE = 200


def load_clusters(
    context: MiningContext, cluster_ids: Iterable[str], success_count: int = SAMPLE_SUCCESS_COUNT
) -> dict[str, Cluster]:
    """Return by id those of `cluster_ids` that exist, with statistics over all their runs.

    `traces` has the newest runs, oldest first: enough to hold `success_count` successes, but at most
    `MAX_SAMPLE_SIZE`. With a `success_count` of 0 no episode is read."""
    stored_clusters = context.store.get_many(CLUSTERS, cluster_ids)
    repository = RecurrenceRepository(context.database, context.tenant)
    references = repository.get_newest_traces(list(stored_clusters), MAX_SAMPLE_SIZE) if success_count else {}
    samples = {key: list(_take_sample(items, success_count)) for key, items in references.items()}
    episodes = context.episodes.load_episodes({item.episode_id for sample in samples.values() for item in sample})
    irrelevant_steps = load_irrelevant_steps(context, {episode.session_id for episode in episodes.values()})
    clusters = {}
    for cluster_id, stored in stored_clusters.items():
        sample = (item for item in reversed(samples.get(cluster_id, ())) if item.episode_id in episodes)
        traces = (build_trace(episodes[item.episode_id], item.step_indexes) for item in sample)
        clusters[cluster_id] = Cluster(
            **asdict(stored.definition),
            traces=tuple(remove_irrelevant_steps(stored.definition, trace, irrelevant_steps) for trace in traces),
            statistics=stored.totals.compute_statistics(),
        )
    return clusters


def _take_sample(references: Sequence[TraceReference], success_count: int) -> Iterator[TraceReference]:
    for reference in references:
        yield reference
        if not (success_count := success_count - (reference.verdict is Verdict.SUCCESS)):
            return


def load_irrelevant_steps(context: MiningContext, session_ids: Collection[str]) -> set[IrrelevantStep]:
    statement_ids = (SessionAnnotation(session_id, "", ()).id for session_id in session_ids)
    return {step for item in context.get_statements(SessionAnnotation, statement_ids) for step in item.detours}


def load_embeddings(context: MiningContext, episodes: Iterable[EpisodeOutline]) -> EmbeddingsByRequest:
    statement_ids = {RequestEmbedding(episode.request_id, ()).id for episode in episodes if episode.request}
    return {item.wording_id: item.code for item in context.get_statements(RequestEmbedding, statement_ids)}
