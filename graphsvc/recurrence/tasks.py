"""Finds tasks: groups of episodes with the same request, by agglomerative clustering of their features."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from networkx.utils import UnionFind

from graphsvc.recurrence.episode_features import EpisodeFeatures, add_embedding
from graphsvc.recurrence.nearest_neighbors import IndexPairs, find_connected_components, find_nearest_pairs
from graphsvc.recurrence.outlines import EpisodeOutline
from graphsvc.recurrence.similarity import METRICS, EpisodeGroup, TermWeights, select_metrics

type EmbeddingsByRequest = Mapping[str, tuple[int, ...]]
"""`RequestEmbedding.code` by the id of the masked request."""

PASS_MARGINS = (0.12, 0.05, 0.0, 0.0, 0.0)
"""The minimum margin in each merge pass. Clear matches merge first, so that doubtful ones are tested against groups."""
MAX_MARGIN_DEFICIT = 0.3
"""A pair of groups whose margin falls this far below zero is not compared again."""
NEIGHBOR_TOLERANCE = 0.04
"""How far below the lowest passing score the nearest-neighbor search still returns a pair."""


def group_by_features(
    episodes: Iterable[EpisodeOutline], embeddings: EmbeddingsByRequest
) -> dict[EpisodeFeatures, list[EpisodeOutline]]:
    """Group the `episodes` that have a request. The keys are the corpus over which terms are counted."""
    episodes_by_features: dict[EpisodeFeatures, list[EpisodeOutline]] = defaultdict(list)
    for episode in episodes:
        if episode.features.request_terms:
            code = embeddings.get(episode.request_id)
            episodes_by_features[add_embedding(episode.features, code) if code else episode.features].append(episode)
    return episodes_by_features


def find_tasks(
    episodes_by_features: Mapping[EpisodeFeatures, list[EpisodeOutline]], weights: TermWeights
) -> list[list[EpisodeOutline]]:
    """Return the groups of two or more episodes that are the same task, each with its most typical episode first."""
    corpus = sorted(
        episodes_by_features, key=lambda features: (features.request_terms, episodes_by_features[features][0].id)
    )
    run_counts = [len(episodes_by_features[features]) for features in corpus]
    groups: list[list[EpisodeFeatures]] = []
    for indexes, pairs in find_connected_components(len(corpus), _find_neighbor_pairs(corpus, weights)):
        if pairs or run_counts[indexes[0]] > 1:
            groups += _cluster_component([EpisodeGroup(corpus[i], run_counts[i], weights) for i in indexes], pairs)
    return [_sort_episodes(group, episodes_by_features) for group in groups]


def _cluster_component(component: Sequence[EpisodeGroup], pairs: IndexPairs) -> list[list[EpisodeFeatures]]:
    """Cluster one connected component of the neighbor graph, and return the groups that have more than one run.

    `pairs` has the edges. Margins are rounded so that floating-point error cannot change the merge order."""
    groups = dict(enumerate(component))
    roots = UnionFind(groups)
    margins = {(a, b): round(groups[a].compute_margin(groups[b]), 9) for a, b in pairs}
    for min_margin in PASS_MARGINS:
        merged_indexes: set[int] = set()
        for _, a, b in sorted((-margin, a, b) for (a, b), margin in margins.items() if margin >= min_margin):
            a, b = roots[a], roots[b]
            if a != b and round(groups[a].compute_margin(groups[b]), 9) >= min_margin:
                roots.union(a, b)
                groups[roots[a]].merge(groups.pop(a if roots[a] == b else b))
                merged_indexes |= {a, b}
        stale_pairs = [pair for pair in margins if not merged_indexes.isdisjoint(pair)]
        for pair in stale_pairs:
            del margins[pair]
        for a, b in {tuple(sorted((roots[a], roots[b]))) for a, b in stale_pairs}:
            if a != b and (margin := groups[a].compute_margin(groups[b])) >= -MAX_MARGIN_DEFICIT:
                margins[a, b] = round(margin, 9)
    return [group.members for group in groups.values() if group.run_count > 1]


def _find_neighbor_pairs(corpus: Sequence[EpisodeFeatures], weights: TermWeights) -> Iterator[tuple[int, int]]:
    """Yield the index pairs that are nearest neighbors under any metric."""
    for metric in METRICS:
        indexes = [index for index, features in enumerate(corpus) if metric in select_metrics(features)]
        thresholds = (metric.get_threshold(len(corpus[index].request_terms)) for index in indexes)
        min_scores = [threshold - metric.size_bonus - NEIGHBOR_TOLERANCE for threshold in thresholds]
        for a, b in find_nearest_pairs((weights.build_vector(corpus[index], metric) for index in indexes), min_scores):
            yield indexes[a], indexes[b]


def sort_by_typicality(episodes: Sequence[EpisodeOutline]) -> list[EpisodeOutline]:
    """Sort `episodes` so that the one whose request terms are most frequent among them comes first."""
    episodes_by_features: dict[EpisodeFeatures, list[EpisodeOutline]] = defaultdict(list)
    for episode in episodes:
        episodes_by_features[episode.features].append(episode)
    return _sort_episodes(list(episodes_by_features), episodes_by_features)


def _sort_episodes(
    group: list[EpisodeFeatures], episodes_by_features: Mapping[EpisodeFeatures, list[EpisodeOutline]]
) -> list[EpisodeOutline]:
    """Return the episodes that have any of the features in `group`, most typical first."""
    term_counts: Counter[str] = Counter()
    for features in group:
        for term in features.request_terms:
            term_counts[term] += len(episodes_by_features[features])

    def get_sort_key(features: EpisodeFeatures) -> tuple[float, str]:
        typicality = sum(term_counts[term] for term in features.request_terms) / len(features.request_terms) ** 0.5
        return -typicality, episodes_by_features[features][0].id

    return [episode for features in sorted(group, key=get_sort_key) for episode in episodes_by_features[features]]
