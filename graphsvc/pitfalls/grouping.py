"""Assigns each failure to a group: by its cause, or by the one change to the command that fixed most of its kind.

The assignment depends on other sessions only through two counts for each cause. When a new session changes the outcome
of either, the root sessions that have that cause are assigned again.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain

from msgspec import Struct
from msgspec.structs import replace

from graphsvc.domain.ids import compute_content_id
from graphsvc.domain.steps import FailureCategory
from graphsvc.pitfalls.candidate_triggers import list_candidates
from graphsvc.pitfalls.causes import compute_cause_id
from graphsvc.pitfalls.executions import Failure
from graphsvc.pitfalls.models import Cause, FeatureKind
from graphsvc.pitfalls.state import MiningState
from graphsvc.pitfalls.statistics import GROUP_PREFIX, build_group_postings
from graphsvc.pitfalls.timelines import ANY_SCOPE, Entry, Posting, Timeline, load_timelines, replace_postings
from graphsvc.recurrence.models import MIN_SESSIONS

_MERGING_KINDS = (FeatureKind.PROGRAM, FeatureKind.SUBCOMMAND, FeatureKind.FLAG, FeatureKind.VALUE)
_FAILURES, _ASSIGNMENTS, _MENTIONS, _VOTES = "failures/", "assignments/", "mentions/", "votes/"
_TOTAL_VOTES = "total"

_RootFailures = dict[str, tuple[Failure, ...]]
"""By session id."""


class _Assignment(Struct, frozen=True, array_like=True):
    """How the failures of one root session are grouped, and what they add to the timelines."""

    groups: list[tuple[str, int]] = []
    """For each failure, the key of its group, and the index of its cause among its own and its fallback causes."""
    mentions: list[Posting] = []
    votes: list[Posting] = []
    group_postings: list[Posting] = []


def update_groups(state: MiningState, changes: Mapping[str, Mapping[str, tuple[Failure, ...] | None]]) -> set[str]:
    """Apply `changes`, which are by root id and session id. Return the keys of the groups that changed."""
    _, roots = state.update_roots(_FAILURES, changes, tuple[Failure, ...])
    changed_groups: set[str] = set()
    while roots:
        groups, affected_ids = _assign_roots(state, {root_id: _list_failures(root) for root_id, root in roots.items()})
        changed_groups |= groups
        roots = state.get_many(_FAILURES, affected_ids.difference(roots), _RootFailures)
    return changed_groups


def load_grouped_failures(state: MiningState, root_ids: Collection[str]) -> dict[tuple[str, str], list[Failure]]:
    """Return the failures of `root_ids`, each with the cause by which it is grouped, by group key and root id."""
    assignments = state.get_many(_ASSIGNMENTS, root_ids, _Assignment)
    failures: dict[tuple[str, str], list[Failure]] = defaultdict(list)
    for root_id, root in state.get_many(_FAILURES, root_ids, _RootFailures).items():
        for failure, (group, cause_index) in zip(_list_failures(root), assignments[root_id].groups, strict=True):
            failures[group, root_id].append(_select_cause(failure, cause_index))
    return failures


def _assign_roots(state: MiningState, roots: Mapping[str, Sequence[Failure]]) -> tuple[set[str], set[str]]:
    """Return the groups that changed, and the root sessions whose assignment may no longer be valid."""
    old = state.get_many(_ASSIGNMENTS, roots, _Assignment).values()

    mentions = {root_id: _build_mentions(root_id, failures) for root_id, failures in roots.items()}
    recurrences, affected_ids = _update_outcomes(
        state, (assignment.mentions for assignment in old), mentions.values(), _is_recurring
    )
    cause_indexes = {
        root_id: [_find_cause_index(failure, recurrences) for failure in failures]
        for root_id, failures in roots.items()
    }
    resolved = {
        root_id: list(map(_select_cause, roots[root_id], cause_indexes[root_id], strict=True)) for root_id in roots
    }

    votes = {root_id: _build_votes(root_id, failures) for root_id, failures in resolved.items()}
    triggers, voter_ids = _update_outcomes(
        state, (assignment.votes for assignment in old), votes.values(), _find_dominant_trigger
    )

    new_postings: list[Posting] = []
    for root_id, failures in resolved.items():
        groups = [
            triggers.get(_VOTES + _get_cause_key(failure.cause)) or compute_cause_id(failure.cause)
            for failure in failures
        ]
        postings = build_group_postings(root_id, zip(groups, failures, strict=True))
        assignment = _Assignment(
            list(zip(groups, cause_indexes[root_id], strict=True)), mentions[root_id], votes[root_id], postings
        )
        state.put(_ASSIGNMENTS + root_id, assignment if failures else None)
        new_postings += postings
    changed = replace_postings(state, (item for assignment in old for item in assignment.group_postings), new_postings)
    return {key.removeprefix(GROUP_PREFIX) for key in changed}, affected_ids | voter_ids


def _update_outcomes[Outcome](
    state: MiningState,
    old_by_root: Iterable[list[Posting]],
    new_by_root: Iterable[list[Posting]],
    get_outcome: Callable[[Timeline], Outcome],
) -> tuple[dict[str, Outcome], set[str]]:
    """Replace postings. Return the outcome of each of their timelines, and the root ids in those where it changed."""
    old, new = list(chain.from_iterable(old_by_root)), list(chain.from_iterable(new_by_root))
    timelines = load_timelines(state, {posting.key for posting in (*old, *new)})
    outcomes = {key: get_outcome(timeline) for key, timeline in timelines.items()}
    affected_ids: set[str] = set()
    for key, timeline in replace_postings(state, old, new).items():
        if (outcome := get_outcome(timeline)) != outcomes[key]:
            outcomes[key] = outcome
            affected_ids.update(entry.root_id for entry in timeline.iterate_latest())
    return outcomes, affected_ids


def _list_failures(root: _RootFailures) -> list[Failure]:
    return [failure for session_id in sorted(root) for failure in root[session_id]]


@lru_cache(maxsize=4096)
def _get_cause_key(cause: Cause) -> str:
    return compute_content_id(cause)


def _iterate_mention_keys(failure: Failure) -> Iterator[str]:
    """Only a cause of the category `OTHER` has fallbacks, or is one."""
    if failure.cause.category is FailureCategory.OTHER:
        for cause in (failure.cause, *(cause for cause, _ in failure.fallback_causes)):
            yield _MENTIONS + _get_cause_key(cause)


def _build_mentions(root_id: str, failures: Iterable[Failure]) -> list[Posting]:
    keys = {key for failure in failures for key in _iterate_mention_keys(failure)}
    return [Posting(key, ANY_SCOPE, Entry(0, root_id)) for key in sorted(keys)]


def _is_recurring(mentions: Timeline) -> bool:
    return mentions.count_entries() >= MIN_SESSIONS


def _find_cause_index(failure: Failure, recurrences: Mapping[str, bool]) -> int:
    """Return the index of the first possible cause that recurs, or 0."""
    return next((index for index, key in enumerate(_iterate_mention_keys(failure)) if recurrences[key]), 0)


def _select_cause(failure: Failure, cause_index: int) -> Failure:
    if not cause_index:
        return failure
    cause, message = failure.fallback_causes[cause_index - 1]
    return replace(failure, cause=cause, diagnostic=replace(failure.diagnostic, message=message))


def _build_votes(root_id: str, failures: Iterable[Failure]) -> list[Posting]:
    """A failure votes for the trigger that was the only change in its recovery."""
    votes: dict[str, Counter[str]] = defaultdict(Counter)
    for failure in failures:
        if failure.cause.name or failure.cause.features:
            continue
        counts = votes[_VOTES + _get_cause_key(failure.cause)]
        counts[_TOTAL_VOTES] += 1
        candidates = list_candidates(failure) if failure.changed_retry or failure.prerequisite else []
        if len(candidates) == 1:
            trigger = candidates[0].trigger
            if trigger.missing_features or trigger.feature[1] in _MERGING_KINDS:
                counts[compute_content_id(trigger)] += 1
    return [Posting(key, ANY_SCOPE, Entry(0, root_id), dict(counts)) for key, counts in votes.items()]


def _find_dominant_trigger(votes: Timeline) -> str | None:
    """Return the id of the trigger for which more than half of the failures voted."""
    counts = votes.sum_counts()
    total = counts.pop(_TOTAL_VOTES, 0)
    return next((trigger_id for trigger_id, count in counts.items() if 2 * count > total), None)
