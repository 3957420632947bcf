"""Partitions actions into procedures by how often they occur together.

Each action is owned by exactly one procedure, so variants of a procedure do not become separate clusters."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from itertools import takewhile
from statistics import fmean

from msgspec import Struct
from networkx.utils import UnionFind

from graphsvc.recurrence.action_classes import (
    ActionClass,
    classify_action,
    get_program,
    is_static_check,
    is_version_control,
)
from graphsvc.recurrence.models import MIN_SESSIONS

ADJACENCY_WINDOW = 2
"""Two actions of a sequence are adjacent if their indexes differ by at most this."""

# The conditions for merging two groups of actions into one core.
MIN_ADJACENCY_SCORE = 0.45
MIN_COOCCURRENCE_SCORE = 0.45
MAX_CORE_SIZE = 12
MIN_RELATIVE_LINK_STRENGTH = 0.65
"""The score between two groups must be at least this fraction of the highest adjacency score inside them."""

# A group becomes optional steps of a procedure if they are adjacent in these shares of the runs of each.
MIN_SHARE_OF_GROUP_RUNS = 0.65
MIN_SHARE_OF_PROCEDURE_RUNS = 0.12
MIN_DOMINANCE_FACTOR = 4
"""A static check is a variant of the checks that run this many times as often, and that it mostly runs with."""
MIN_PROMINENT_SESSIONS = 6
"""A group that this many root sessions run is a procedure of its own, unless it is a variant of another."""

# A procedure shares another's action if the action is adjacent to it in this share, and this number, of its runs.
MIN_SHARED_ACTION_RATIO = 0.35
MIN_SHARED_ACTION_RUNS = 3
MAX_SHARED_ACTIONS = 3
# It also shares the version control that is at most this many actions before it, in this share of its runs.
LEADING_WINDOW = 4
MIN_LEADING_ACTION_RATIO = 0.35
MIN_SUCCESSOR_RATIO = 0.7
"""An action only prepares another if that one directly follows it in this share of its runs."""

type ActionSequence = tuple[str, ...]
type ActionGroup = frozenset[str]


class Procedure(Struct, frozen=True):
    core_actions: ActionGroup
    """Every run has at least one of these."""
    owned_actions: ActionGroup
    """The core actions and the optional ones."""
    shared_actions: ActionGroup
    """Actions that another procedure owns and that this one also uses."""


def remove_retries(actions: Sequence[str]) -> ActionSequence:
    """Drop each action that repeats one of the last `ADJACENCY_WINDOW` actions that were kept."""
    kept_actions: list[str] = []
    for action in actions:
        if action not in kept_actions[-ADJACENCY_WINDOW:]:
            kept_actions.append(action)
    return tuple(kept_actions)


class CooccurrenceIndex:
    """Counts how often actions occur in the same sequence, and how often they are adjacent in it.

    A distinct sequence counts as one run for each root session that has it, so repetition within one long session
    adds no weight."""

    def __init__(self, session_counts: Mapping[ActionSequence, int]) -> None:
        self._sequences = list(session_counts)
        self._successors: dict[str, str | None] = {}
        self._weights = list(session_counts.values())
        self._sequence_ids: dict[str, set[int]] = defaultdict(set)
        self._adjacent_sequence_ids: dict[str, dict[str, set[int]]] = defaultdict(lambda: defaultdict(set))
        for sequence_id, sequence in enumerate(session_counts):
            for index, action in enumerate(sequence):
                self._sequence_ids[action].add(sequence_id)
                for other in sequence[index + 1 : index + 1 + ADJACENCY_WINDOW]:
                    self._adjacent_sequence_ids[action][other].add(sequence_id)
                    self._adjacent_sequence_ids[other][action].add(sequence_id)
        self._adjacency_scores: dict[tuple[str, str], float] = {}
        self.run_counts = Counter({action: self._sum_weights(ids) for action, ids in self._sequence_ids.items()})

    def count_runs(self, actions: Collection[str]) -> int:
        """Return the run count of the most frequent of `actions`."""
        return max(self.run_counts[action] for action in actions)

    def find_adjacent_actions(self, actions: Collection[str]) -> set[str]:
        return {other for action in actions for other in self._adjacent_sequence_ids[action]}

    def count_adjacent_runs(self, actions: Collection[str], others: Collection[str]) -> int:
        """Return the number of runs in which any of `actions` is adjacent to any of `others`."""
        sequence_ids: set[int] = set()
        for action in actions:
            adjacent = self._adjacent_sequence_ids[action]
            # Iterate over the smaller collection.
            for other in adjacent.keys() & others if len(others) > len(adjacent) else others:
                sequence_ids.update(adjacent.get(other, ()))
        return self._sum_weights(sequence_ids)

    def count_preceding_actions(self, actions: Collection[str]) -> Counter[str]:
        """Count the runs in which each action is among the `LEADING_WINDOW` before the first of `actions`."""
        run_counts: Counter[str] = Counter()
        for sequence_id in set[int]().union(*(self._sequence_ids[action] for action in actions)):
            preceding = list(takewhile(lambda action: action not in actions, self._sequences[sequence_id]))
            run_counts.update(dict.fromkeys(preceding[-LEADING_WINDOW:], self._weights[sequence_id]))
        return run_counts

    def find_usual_successor(self, action: str) -> str | None:
        """Return the action that directly follows `action` in `MIN_SUCCESSOR_RATIO` of its runs, if there is one."""
        if action not in self._successors:
            run_counts: Counter[str] = Counter()
            for sequence_id in self._sequence_ids[action]:
                sequence = self._sequences[sequence_id]
                successors = sequence[sequence.index(action) + 1 :][:1]
                run_counts.update(dict.fromkeys(successors, self._weights[sequence_id]))
            min_runs = MIN_SUCCESSOR_RATIO * self.run_counts[action]
            self._successors[action] = next((other for other, count in run_counts.items() if count >= min_runs), None)
        return self._successors[action]

    def compute_adjacency_score(self, action: str, other: str) -> float:
        """Return a score from 0 (never adjacent) to 1 (adjacent in every run that has either action)."""
        if (action, other) not in self._adjacency_scores:
            sequence_ids = self._adjacent_sequence_ids[action].get(other, set())
            self._adjacency_scores[action, other] = self._normalize_count(sequence_ids, action, other)
        return self._adjacency_scores[action, other]

    def compute_max_adjacency_score(self, actions: Collection[str], others: Collection[str]) -> float:
        scores = (
            self.compute_adjacency_score(action, other) for action in actions for other in others if action != other
        )
        return max(scores, default=0)

    def compute_cooccurrence_score(self, action: str, other: str) -> float:
        """Return a score from 0 (never in the same run) to 1 (always in the same runs), at any distance."""
        return self._normalize_count(self._sequence_ids[action] & self._sequence_ids[other], action, other)

    def _normalize_count(self, sequence_ids: set[int], action: str, other: str) -> float:
        return self._sum_weights(sequence_ids) / math.sqrt(self.run_counts[action] * self.run_counts[other])

    def _sum_weights(self, sequence_ids: set[int]) -> int:
        return sum(map(self._weights.__getitem__, sequence_ids))


def find_procedures(
    index: CooccurrenceIndex, session_counts: Mapping[str, int], read_actions: Collection[str]
) -> list[Procedure]:
    """Partition the recurring actions of `index`. `read_actions` are those that only read from a remote system.

    Groups of tightly linked actions are visited from the most frequent. Each one becomes optional steps of an earlier
    procedure, or else the core of a new one. `session_counts` has the number of root sessions of each action."""

    @cache
    def classify_group(group: ActionGroup) -> set[ActionClass]:
        return {classify_action(action, is_remote_read=action in read_actions) for action in group}

    def can_own(core: ActionGroup, group: ActionGroup) -> bool:
        """A `group` that many sessions run is only a variant within its own class, and a change never is."""
        if is_version_control(min(core)) != is_version_control(min(group)):
            return False
        is_prominent = max(session_counts[action] for action in group) >= MIN_PROMINENT_SESSIONS
        return not is_prominent or bool(classify_group(core) & classify_group(group) - {ActionClass.CHANGE})

    core_by_action: dict[str, ActionGroup] = {}
    owned_actions: dict[ActionGroup, set[str]] = {}
    for group in sorted(_group_actions(index), key=lambda group: (-index.count_runs(group), min(group))):
        adjacent_cores = {
            core_by_action[other] for other in index.find_adjacent_actions(group) if other in core_by_action
        }
        # Unrelated reads often follow each other, so for a read-only core only adjacency to the core itself counts.
        actions_by_core = {
            core: core if min(core) in read_actions else owned_actions[core]
            for core in sorted(adjacent_cores, key=min)
            if can_own(core, group)
        }
        core = _find_owning_core(group, actions_by_core, index)
        if core is None and all(map(is_static_check, group)):
            checks = {
                core: owned_actions[core] for core in actions_by_core if ActionClass.CHECK in classify_group(core)
            }
            core = _find_dominant_core(group, checks, index)
        core = core or group
        core_by_action |= dict.fromkeys(group, core)
        owned_actions.setdefault(core, set()).update(group)
    return [
        Procedure(
            core,
            frozenset(actions),
            _find_shared_actions(core, actions, index, read_actions)
            | _find_leading_actions(core, classify_group(core), index),
        )
        for core, actions in owned_actions.items()
    ]


def _group_actions(index: CooccurrenceIndex) -> list[ActionGroup]:
    """Merge the recurring actions into groups with union-find, in descending order of adjacency score."""
    actions = [action for action, run_count in index.run_counts.items() if run_count >= MIN_SESSIONS]
    edges = [
        (-score, action, other)
        for action in actions
        for other in index.find_adjacent_actions([action])
        if action < other
        and is_version_control(action) == is_version_control(other)
        and (score := index.compute_adjacency_score(action, other)) >= MIN_ADJACENCY_SCORE
        and index.count_adjacent_runs([action], [other]) >= MIN_SESSIONS
    ]
    roots = UnionFind(actions)
    groups = {action: [action] for action in actions}
    for _, action, other in sorted(edges):
        first, second = roots[action], roots[other]
        if first == second or len(groups[first]) + len(groups[second]) > MAX_CORE_SIZE:
            continue
        # The whole groups are compared. One edge alone, such as test -> commit, would chain separate procedures.
        inner_score = max(index.compute_max_adjacency_score(group, group) for group in (groups[first], groups[second]))
        mean_score = fmean(index.compute_cooccurrence_score(a, b) for a in groups[first] for b in groups[second])
        if mean_score >= max(MIN_COOCCURRENCE_SCORE, MIN_RELATIVE_LINK_STRENGTH * inner_score):
            roots.union(first, second)
            merged_group = groups.pop(first) + groups.pop(second)
            groups[roots[first]] = merged_group
    return [frozenset(group) for group in groups.values()]


def _find_owning_core(
    group: ActionGroup, actions_by_core: Mapping[ActionGroup, Collection[str]], index: CooccurrenceIndex
) -> ActionGroup | None:
    """Return the core of the procedure that takes `group` as optional steps, or None if no procedure qualifies."""
    min_score = MIN_RELATIVE_LINK_STRENGTH * index.compute_max_adjacency_score(group, group)
    min_runs = MIN_SHARE_OF_GROUP_RUNS * index.count_runs(group)
    eligible_cores = [
        core
        for core, actions in actions_by_core.items()
        if index.count_adjacent_runs(group, actions)
        >= max(min_runs, MIN_SHARE_OF_PROCEDURE_RUNS * index.count_runs(core))
        and index.compute_max_adjacency_score(group, core) >= min_score
    ]
    return max(eligible_cores, key=lambda core: index.compute_max_adjacency_score(group, core), default=None)


def _find_dominant_core(
    group: ActionGroup, actions_by_core: Mapping[ActionGroup, Collection[str]], index: CooccurrenceIndex
) -> ActionGroup | None:
    """Return the core of a far more frequent procedure that is adjacent to `group` in most of its runs, if any."""
    run_count = index.count_runs(group)
    dominant_cores = [
        core
        for core, actions in actions_by_core.items()
        if index.count_runs(core) >= MIN_DOMINANCE_FACTOR * run_count
        and 2 * index.count_adjacent_runs(group, actions) >= run_count
    ]
    return max(dominant_cores, key=index.count_runs, default=None)


def _find_shared_actions(
    core: ActionGroup, owned_actions: set[str], index: CooccurrenceIndex, read_actions: Collection[str]
) -> ActionGroup:
    """Return the actions of other procedures that are most often adjacent to `core`, and are of the same class.

    A procedure of one action gets up to `MAX_SHARED_ACTIONS`. Any other gets at most one, which must be twice as
    frequent as `core` unless both only read. This keeps apart two procedures that often run in succession."""
    run_count = index.count_runs(core)
    is_single_action = len(owned_actions) == 1
    is_read_only = core.issubset(read_actions)
    min_runs = max(MIN_SHARED_ACTION_RATIO * run_count, MIN_SHARED_ACTION_RUNS)
    ranked_actions = sorted(
        (-adjacent_runs, other)
        for other in index.find_adjacent_actions(core) - owned_actions
        if (is_version_control(min(core)) or not is_version_control(other))
        and ((other in read_actions) == is_read_only or get_program(other) == get_program(min(core)))
        and (is_single_action or is_read_only or index.run_counts[other] >= 2 * run_count)
        and (adjacent_runs := index.count_adjacent_runs(core, [other])) >= min_runs
    )
    actions = {action for _, action in ranked_actions[: MAX_SHARED_ACTIONS if is_single_action else 1]}
    return _remove_unfinished_actions(actions, core, index)


def _find_leading_actions(core: ActionGroup, classes: set[ActionClass], index: CooccurrenceIndex) -> ActionGroup:
    """Return the version control that leads up to a change in `core`, such as the push before a pull request.

    Version control after `core` is never shared: it ends any piece of work, whatever the procedure was."""
    if ActionClass.CHANGE not in classes:
        return frozenset()
    min_runs = max(MIN_LEADING_ACTION_RATIO * index.count_runs(core), MIN_SHARED_ACTION_RUNS)
    run_counts = index.count_preceding_actions(core)
    actions = {action for action, count in run_counts.items() if count >= min_runs and is_version_control(action)}
    return _remove_unfinished_actions(actions, core, index)


def _remove_unfinished_actions(actions: set[str], core: ActionGroup, index: CooccurrenceIndex) -> ActionGroup:
    """Drop each version control action that only prepares one that is in neither `actions` nor `core`."""
    allowed_successors = {None, *actions, *core}
    return frozenset(
        action
        for action in actions
        if not is_version_control(action) or index.find_usual_successor(action) in allowed_successors
    )
