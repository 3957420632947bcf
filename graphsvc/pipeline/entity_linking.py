"""Runs an optional entity extractor over the episodes whose current text it has not processed yet."""

import heapq
from collections.abc import Callable

from msgspec import Struct

from graphsvc.domain.errors import InvalidInputError, ModelFailedError
from graphsvc.domain.ids import compute_content_id
from graphsvc.entities.extractors import Extractor
from graphsvc.entities.models import Extraction, LinkSettings
from graphsvc.entities.references import extract_prose
from graphsvc.entities.repository import EntityRepository
from graphsvc.entities.tables import REFERENCES
from graphsvc.mining.episode_repository import EpisodeRepository
from graphsvc.mining.keyed_store import KeyedStore
from graphsvc.storage.conditional_writes import StatementReader
from graphsvc.storage.database import Database
from graphsvc.storage.fact_repository import FactRepository


class LinkRun(Struct, frozen=True):
    episodes_read: int
    episodes_left: int
    nodes_created: int
    edges_created: int
    model_failure: str | None = None


def link_entities(
    database: Database,
    tenant: str,
    consolidate: Callable[[], None],
    extractor: Extractor | None,
    settings: LinkSettings,
    max_episodes: int,
) -> LinkRun:
    """Run `extractor` on up to `max_episodes` episodes, store its mentions and `settings`, and count what is new."""
    if not 0 <= settings.confidence_threshold <= 1 or settings.min_mention_count < 1 or max_episodes < 1:
        raise InvalidInputError(
            f"`confidenceThreshold` must be between 0 and 1, and `minMentionCount` and the episode limit at least 1; "
            f"got {settings.confidence_threshold}, {settings.min_mention_count} and {max_episodes}."
        )
    extractor_name = extractor.name if extractor else ""
    consolidate()
    repository = EntityRepository(database, tenant)
    counts_before = repository.count_entities_and_mentions()
    pending = _list_pending_episodes(database, tenant, extractor_name) if extractor else []
    episode_ids = [episode_id for _, episode_id in heapq.nsmallest(max_episodes, pending)]
    episodes = EpisodeRepository(database, tenant).load_episodes(episode_ids)
    batch = {episode_id: extract_prose(episode) for episode_id, episode in episodes.items()}
    failure = None
    try:
        mentions_by_text = extractor.extract(list(batch.values())) if extractor else []
    except ModelFailedError as error:
        batch, mentions_by_text, failure = {}, [], str(error)
    extractions = (
        Extraction(key, extractor_name, compute_content_id(batch[key]), tuple(mentions))
        for key, mentions in zip(batch, mentions_by_text, strict=True)
    )
    FactRepository(database, tenant).save_statements(settings, *extractions)
    consolidate()
    counts = zip(counts_before, repository.count_entities_and_mentions(), strict=True)
    node_count, edge_count = (max(after - before, 0) for before, after in counts)
    return LinkRun(len(batch), len(pending) - len(batch), node_count, edge_count, failure)


def _list_pending_episodes(database: Database, tenant: str, extractor_name: str) -> list[tuple[float, str]]:
    """Return the start time and id of each episode whose current text the extractor has not read."""
    extractions = StatementReader(database.read, tenant).read_by_type(Extraction)
    processed = {(item.episode_id, item.text_id) for item in extractions if item.extractor == extractor_name}
    return [
        (episode.started_at, episode.id)
        for _, session in KeyedStore(database, tenant).iter_items(REFERENCES)
        for episode in session.episodes
        if episode.prose_id and (episode.id, episode.prose_id) not in processed
    ]
