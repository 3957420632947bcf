"""Scores whether two groups of episodes are the same task, by the cosine similarity of IDF-weighted term vectors.

The constants were fitted to labelled runs: see docs/design/map.md."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import chain

from msgspec import Struct

from graphsvc.recurrence.episode_features import EpisodeFeatures

type Vector = dict[str, float]

MAX_ARGUMENT_SHARE = 0.4
"""A request term that is passed as an argument more often than this is a value, and is ignored in every request."""
IDF_SMOOTHING = 10
SIGNIFICANT_BITS = 4
FULL_BONUS_RUNS = 8
"""The number of runs, beyond the first, at which a group gets all of a metric's `size_bonus`."""
MIDPOINT_TERM_COUNT = 50


class SimilarityMetric(Struct, frozen=True, eq=False):
    """One way to compare episodes."""

    field_weights: dict[str, float]
    """The weight of each `EpisodeFeatures` field that is compared."""
    idf_exponent: float
    """At 0, rare and common terms weigh the same."""
    cohesion_exponent: float
    """How much the score is raised for groups whose members differ from each other."""
    size_bonus: float
    """Added to the score of a large group, so that it accepts a looser match than a single run does."""
    short_threshold: float
    long_threshold: float

    def get_threshold(self, term_count: float) -> float:
        """Interpolate from `short_threshold` to `long_threshold`, reaching halfway at `MIDPOINT_TERM_COUNT`.

        Two short requests that differ in one term can be different tasks. Two long ones that share half rarely are."""
        difference = self.short_threshold - self.long_threshold
        return self.long_threshold + difference / (1 + (term_count / MIDPOINT_TERM_COUNT) ** 3)


REQUEST_METRIC = SimilarityMetric(
    {"request_terms": 1},
    idf_exponent=0.25,
    cohesion_exponent=0.1,
    size_bonus=0.11,
    short_threshold=0.87,
    long_threshold=0.3,
)
INITIAL_ACTIONS_METRIC = SimilarityMetric(
    {"request_terms": 0.6, "initial_actions": 0.4},
    idf_exponent=0.25,
    cohesion_exponent=0.2,
    size_bonus=0.08,
    short_threshold=0.7,
    long_threshold=0.7,
)
DIALOGUE_METRIC = SimilarityMetric(
    {"user_terms": 0.5, "agent_terms": 0.25, "request_terms": 0.15, "initial_actions": 0.1},
    idf_exponent=0.5,
    cohesion_exponent=0,
    size_bonus=0.18,
    short_threshold=0.44,
    long_threshold=0.44,
)
EMBEDDING_METRIC = SimilarityMetric(
    {"embedding_terms": 1},
    idf_exponent=0,
    cohesion_exponent=0.1,
    size_bonus=0.08,
    short_threshold=0.59,
    long_threshold=0.35,
)
METRICS = (REQUEST_METRIC, INITIAL_ACTIONS_METRIC, DIALOGUE_METRIC, EMBEDDING_METRIC)
_FIELD_NAMES = sorted({name for metric in METRICS for name in metric.field_weights})
# Each field has its own vector dimensions, so that the same term in two fields does not match.
_DIMENSION_PREFIXES = {name: f"{index}:" for index, name in enumerate(_FIELD_NAMES)}
_ARGUMENT_PREFIX, _WITH_ARGUMENTS_PREFIX = "argument:", "with arguments:"


class Centroid:
    """The sum of `count` unit vectors."""

    __slots__ = ("count", "squared_norm", "total")

    def __init__(self, vector: Vector) -> None:
        self.total, self.count, self.squared_norm = vector, 1, 1.0

    def compute_dot_product(self, other: Centroid) -> float:
        left, right = self.total, other.total
        return math.fsum([left[term] * right[term] for term in left.keys() & right.keys()])

    def compute_similarity(self, other: Centroid, cohesion_exponent: float) -> float:
        """Return the mean cosine between the two groups, divided by a power of the mean cosines within each."""
        pair_count = self.count * other.count
        cohesion = self.squared_norm * other.squared_norm / pair_count**2
        return float(self.compute_dot_product(other) / pair_count / cohesion**cohesion_exponent)

    def merge(self, other: Centroid) -> None:
        self.squared_norm += other.squared_norm + 2 * self.compute_dot_product(other)
        self.count += other.count
        for term, weight in other.total.items():
            self.total[term] = self.total.get(term, 0.0) + weight


class EpisodeGroup:
    """A task that is being built. It starts with the `run_count` episodes that have the same features."""

    __slots__ = ("centroids", "members", "metrics", "run_count", "term_count")

    def __init__(self, features: EpisodeFeatures, run_count: int, weights: TermWeights) -> None:
        self.members = [features]
        self.run_count = run_count
        self.term_count = len(features.request_terms)
        self.centroids = {
            metric: Centroid(weights.build_vector(features, metric)) for metric in select_metrics(features)
        }
        self.metrics = frozenset(self.centroids)

    def compute_margin(self, other: EpisodeGroup) -> float:
        """Return the best score minus its threshold over the common metrics. At 0 or more the groups are one task."""
        bonus_share = min(max(self.run_count, other.run_count) - 1, FULL_BONUS_RUNS) / FULL_BONUS_RUNS
        term_count = math.sqrt(self.term_count / len(self.members) * other.term_count / len(other.members))
        metrics = self.metrics & other.metrics
        # The first request of a dialogue, such as "I need to cancel", is too short to identify the task.
        return max(
            self.centroids[metric].compute_similarity(other.centroids[metric], metric.cohesion_exponent)
            + metric.size_bonus * bonus_share
            - metric.get_threshold(term_count)
            for metric in ([DIALOGUE_METRIC] if DIALOGUE_METRIC in metrics else metrics)
        )

    def merge(self, other: EpisodeGroup) -> None:
        """Add the members of `other`. A metric stays in use only if it applies to more than half of the members."""
        self.members += other.members
        self.run_count += other.run_count
        self.term_count += other.term_count
        for metric, centroid in other.centroids.items():
            if metric in self.centroids:
                self.centroids[metric].merge(centroid)
            else:
                self.centroids[metric] = centroid
        self.metrics = frozenset(
            metric for metric, centroid in self.centroids.items() if 2 * centroid.count > len(self.members)
        )


def count_terms(corpus: Sequence[EpisodeFeatures]) -> Counter[str]:
    """Return the document frequencies for `TermWeights`. A key is a prefix and a term, or for a total only a prefix."""
    documents_by_prefix = {
        prefix: [terms for features in corpus if (terms := getattr(features, name))]
        for name, prefix in _DIMENSION_PREFIXES.items()
    }
    counts = Counter({prefix: len(documents) for prefix, documents in documents_by_prefix.items()})
    documents_by_prefix[_ARGUMENT_PREFIX] = [features.argument_terms for features in corpus]
    documents_by_prefix[_WITH_ARGUMENTS_PREFIX] = [item.request_terms for item in corpus if item.has_arguments]
    for prefix, documents in documents_by_prefix.items():
        counts.update({prefix + term: count for term, count in Counter(chain.from_iterable(documents)).items()})
    return counts


class TermWeights:
    """Builds vectors with the weights that follow from `term_counts`, a result of `count_terms`."""

    def __init__(self, term_counts: Counter[str]) -> None:
        self._value_terms = {
            term
            for key, count in term_counts.items()
            if (term := key.removeprefix(_ARGUMENT_PREFIX)) != key
            and count > MAX_ARGUMENT_SHARE * term_counts[_WITH_ARGUMENTS_PREFIX + term]
        }
        self._dimensions: dict[str, dict[str, tuple[str, float]]] = {}
        """By field name and term, the vector dimension and the IDF, smoothed so that it varies little with size."""
        for name, prefix in _DIMENSION_PREFIXES.items():
            total = _truncate_count(term_counts[prefix]) + IDF_SMOOTHING
            self._dimensions[name] = {
                key.removeprefix(prefix): (key, math.log(total / (_truncate_count(count) + 1)))
                for key, count in term_counts.items()
                if key.startswith(prefix)
            }

    def build_vector(self, features: EpisodeFeatures, metric: SimilarityMetric) -> Vector:
        """Concatenate the fields that `metric` compares, each scaled to its weight's share of a unit squared norm."""
        fields = {name: terms for name in metric.field_weights if (terms := getattr(features, name))}
        if request_terms := fields.get("request_terms"):
            fields["request_terms"] = [term for term in request_terms if term not in self._value_terms] or request_terms
        total_weight = math.fsum([metric.field_weights[name] for name in fields])
        vector: Vector = {}
        for name, terms in fields.items():
            weights = {key: idf**metric.idf_exponent for key, idf in map(self._dimensions[name].__getitem__, terms)}
            squared_norm = math.fsum([weight * weight for weight in weights.values()])
            scale = math.sqrt(metric.field_weights[name] / total_weight / squared_norm)
            vector |= {key: weight * scale for key, weight in weights.items()}
        return vector


def select_metrics(features: EpisodeFeatures) -> list[SimilarityMetric]:
    metrics = [REQUEST_METRIC]
    # One remote tool serves many kinds of request, so initial actions identify a task only in local work.
    if features.is_local and features.initial_actions:
        metrics.append(INITIAL_ACTIONS_METRIC)
    if features.user_terms:
        metrics.append(DIALOGUE_METRIC)
    if features.embedding_terms:
        metrics.append(EMBEDDING_METRIC)
    return metrics


def _truncate_count(count: int) -> int:
    """Keep the top `SIGNIFICANT_BITS` bits, so that a new session changes few weights."""
    dropped_bits = max(count.bit_length() - SIGNIFICANT_BITS, 0)
    return count >> dropped_bits << dropped_bits
