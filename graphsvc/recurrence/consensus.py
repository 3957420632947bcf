"""Computes a cluster's steps: the actions that enough of its runs have, in the order that most of them follow."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import combinations
from statistics import median_high
from typing import NamedTuple

import networkx

from graphsvc.recurrence.models import MIN_SESSIONS, ClusterStep

MAX_STEPS = 10


class Thresholds(NamedTuple):
    """The shares of runs that must have an action for it to be listed as a step, and for the step to be required."""

    listed: float
    required: float


OWNED_THRESHOLDS = Thresholds(listed=0.12, required=0.7)
# An action that the procedure does not own is more likely to be incidental.
DEFAULT_THRESHOLDS = Thresholds(listed=0.33, required=0.9)


def compute_consensus_steps(
    runs: Sequence[tuple[str, ...]], canonical_actions: Mapping[str, str], owned_actions: Collection[str] = ()
) -> tuple[ClusterStep, ...]:
    """Return at most `MAX_STEPS` steps. Each of `runs` lists its distinct actions in order of first use.

    Actions with the same canonical action are variants. The most frequent variant is credited with the runs of all of
    them; the others can only be optional."""
    sequence_counts = Counter(runs)
    action_counts: Counter[str] = Counter()
    canonical_counts: Counter[str] = Counter()
    for sequence, count in sequence_counts.items():
        action_counts.update(dict.fromkeys(sequence, count))
        canonical_counts.update(dict.fromkeys({canonical_actions.get(action, action) for action in sequence}, count))
    is_optional: dict[str, bool] = {}
    listed_canonical_actions = set()
    for action in sorted(action_counts, key=lambda action: (-action_counts[action], action)):
        canonical = canonical_actions.get(action, action)
        thresholds = OWNED_THRESHOLDS if canonical in owned_actions else DEFAULT_THRESHOLDS
        is_first_variant = canonical not in listed_canonical_actions
        run_count = canonical_counts[canonical] if is_first_variant else action_counts[action]
        if len(is_optional) < MAX_STEPS and run_count >= max(thresholds.listed * len(runs), MIN_SESSIONS):
            is_optional[action] = not is_first_variant or run_count < thresholds.required * len(runs)
            listed_canonical_actions.add(canonical)
    ordered_actions = sort_by_majority_order(list(is_optional), sequence_counts)
    return tuple(ClusterStep(action, is_optional[action]) for action in ordered_actions)


def sort_by_majority_order(actions: list[str], sequence_counts: Mapping[tuple[str, ...], int]) -> list[str]:
    """Sort `actions` by the ranked-pairs voting method, with each sequence casting its count in votes.

    Pairs are fixed from the largest majority down, skipping any that would create a cycle. Actions that this leaves
    unordered are sorted by their median relative position."""
    votes: Counter[tuple[str, str]] = Counter()
    positions: dict[str, list[float]] = defaultdict(list)
    for sequence, count in sequence_counts.items():
        present_actions = [action for action in sequence if action in actions]
        votes.update(dict.fromkeys(combinations(present_actions, 2), count))
        for position, action in enumerate(present_actions, 1):
            positions[action] += [position / (len(present_actions) + 1)] * count
    graph: networkx.DiGraph[str] = networkx.DiGraph()
    graph.add_nodes_from(actions)
    for negated_margin, first, second in sorted((votes[b, a] - count, a, b) for (a, b), count in votes.items()):
        if negated_margin < 0 and not networkx.has_path(graph, second, first):
            graph.add_edge(first, second)
    medians = {action: median_high(positions[action]) for action in actions}
    return list(networkx.lexicographical_topological_sort(graph, key=lambda action: (medians[action], action)))
