"""Counts the failures of a group exactly, over the whole history or within one project or period."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import takewhile
from math import inf
from typing import TypedDict

from msgspec import Struct
from msgspec.structs import astuple, replace
from xxhash import xxh3_64_intdigest

from graphsvc.domain.history_filter import HistoryFilter
from graphsvc.domain.steps import Diagnostic, FailureCategory
from graphsvc.pitfalls.activity import SUCCESS_COUNT, Success, create_trigger_watch
from graphsvc.pitfalls.candidate_triggers import list_candidates
from graphsvc.pitfalls.executions import CODE_CATEGORIES, Failure, count_calls
from graphsvc.pitfalls.models import Cost, FeatureKind, Pitfall, Predictor, Scope, Source, Trigger
from graphsvc.pitfalls.state import MiningState, encode_value
from graphsvc.pitfalls.timelines import Posting, Timeline, create_entry, decode_entry, load_timelines
from graphsvc.recurrence.models import MIN_SESSIONS

GROUP_PREFIX = "group/"

_SESSIONS, _FAILURES, _PEER = "sessions", "failures", "peer/"
_COST_FIELDS = Cost.__struct_fields__
_COST_SCALES = (1, 10**6, 1, 10**9, 1)
"""Costs are summed as integers, so that the order of the additions has no effect."""


class _FailedCall(Struct, frozen=True, array_like=True, gc=False):
    timestamp: float | None
    scaled_cost: tuple[int, ...]


class _RootFailures(Struct, frozen=True, array_like=True, gc=False):
    calls: list[_FailedCall]
    digest: int
    """Of the whole failures, so that the group is reduced again if any detail changes."""


def build_group_postings(root_id: str, grouped_failures: Iterable[tuple[str, Failure]]) -> list[Posting]:
    """Return what the failures of one root session, each with the key of its group, add to the groups' timelines."""
    by_group: dict[str, dict[Scope, list[Failure]]] = defaultdict(lambda: defaultdict(list))
    errors: dict[str, set[tuple[tuple[str, int], Diagnostic]]] = defaultdict(set)
    for group, failure in grouped_failures:
        by_group[group][failure.execution.origin.scope].append(failure)
        errors[group].add((failure.call_key, failure.diagnostic))
    groups_by_errors = defaultdict(list)
    for group, group_errors in errors.items():
        groups_by_errors[frozenset(group_errors)].append(group)
    postings = []
    for group, by_scope in by_group.items():
        peers = [_PEER + peer for peer in groups_by_errors[frozenset(errors[group])] if peer != group]
        for scope, failures in by_scope.items():
            root_counts = dict.fromkeys((_SESSIONS, *peers), 1) if scope == min(by_scope) else {}
            postings.append(_build_posting(group, root_id, scope, failures, root_counts))
    return postings


def _build_posting(
    group: str, root_id: str, scope: Scope, failures: Sequence[Failure], root_counts: dict[str, int]
) -> Posting:
    by_call: dict[tuple[str, int], list[Failure]] = defaultdict(list)
    by_watch: dict[str, list[Failure]] = defaultdict(list)
    for failure in failures:
        by_call[failure.call_key].append(failure)
        for key in _list_watch_keys(failure):
            by_watch[key].append(failure)
    calls = [
        _FailedCall(same_call[0].execution.timestamp, _sum_columns(_scale_cost(item.cost) for item in same_call))
        for same_call in by_call.values()
    ]
    counts = root_counts | {_FAILURES: len(calls)}
    counts |= zip(_COST_FIELDS, _sum_columns(call.scaled_cost for call in calls), strict=True)
    for key, matching in by_watch.items():
        counts |= {f"{key}/{_SESSIONS}": 1, f"{key}/{_FAILURES}": count_calls(matching)}
    times = [call.timestamp for call in calls if call.timestamp is not None]
    value = _RootFailures(calls, xxh3_64_intdigest(encode_value(failures)))
    entry = create_entry(max(times, default=None), root_id, value, min(times, default=None))
    return Posting(GROUP_PREFIX + group, scope, entry, counts)


def _list_watch_keys(failure: Failure) -> set[str]:
    """Return the triggers that `failure` counts for. Most operands are omitted, because their number has no limit."""
    if failure.cause.category in CODE_CATEGORIES:
        return set()
    triggers = {Trigger(feature) for feature in failure.execution.features if feature[1] is not FeatureKind.OPERAND}
    triggers.update(
        candidate.trigger
        for candidate in list_candidates(failure)
        if candidate.trigger.missing_features
        or (candidate.is_named and failure.cause.category is not FailureCategory.SHELL)
    )
    return {create_trigger_watch(trigger).key for trigger in triggers}


def _scale_cost(cost: Cost) -> tuple[int, ...]:
    return tuple(round(value * scale) for value, scale in zip(astuple(cost), _COST_SCALES, strict=True))


def _restore_cost(scaled_cost: Iterable[int]) -> Cost:
    call_count, microseconds, token_count, nanodollars, unpriced_tokens = scaled_cost
    return Cost(call_count, round(microseconds / 10**6, 1), token_count, nanodollars / 10**9, unpriced_tokens)


def _sum_columns(rows: Iterable[tuple[int, ...]]) -> tuple[int, ...]:
    return tuple(map(sum, zip(*rows, strict=True)))


class PitfallStatistics(TypedDict):
    """The fields of `Pitfall` that come from its failures, and that a filter restricts."""

    failure_count: int
    session_count: int
    cost: Cost
    first_seen: float | None
    last_seen: float | None
    projects: tuple[str, ...]


def read_statistics(group: Timeline) -> PitfallStatistics:
    counts = group.sum_counts()
    return PitfallStatistics(
        failure_count=counts[_FAILURES],
        session_count=counts[_SESSIONS],
        cost=_restore_cost(counts[field] for field in _COST_FIELDS),
        first_seen=group.earliest_time,
        last_seen=max(next(group.iterate_latest(scope)).time for scope in group.scopes) or None,
        projects=tuple(sorted({scope.project for scope in group.scopes})),
    )


def list_peers(group: Timeline) -> list[str]:
    """Return the other groups that have exactly the errors of `group` in each of its root sessions."""
    counts = group.sum_counts()
    return sorted(
        name.removeprefix(_PEER) for name in counts if name.startswith(_PEER) and counts[name] == counts[_SESSIONS]
    )


def add_unsampled_counts(predictor: Predictor, group: Timeline, successes: Timeline) -> Predictor:
    """Return `predictor`, which was found in a sample, with the counts of the whole history in its scopes."""
    key, counts = create_trigger_watch(predictor.trigger).key, group.sum_counts(predictor.observed_scopes)
    session_count = min(counts[f"{key}/{_SESSIONS}"], group.sum_counts()[_SESSIONS])
    return replace(
        predictor,
        failure_count=max(predictor.failure_count, counts[f"{key}/{_FAILURES}"]),
        session_count=max(predictor.session_count, session_count),
        success_count=successes.sum_counts(predictor.observed_scopes)[SUCCESS_COUNT],
    )


def restrict_pitfalls(state: MiningState, pitfalls: Iterable[Pitfall], history: HistoryFilter) -> list[Pitfall]:
    """Return `pitfalls` with their figures and sources within `history`, without those that have too few sessions.

    As in mining, one session is enough only for a pitfall that has a predictor. While a rebuild has deleted a pitfall's
    timeline, it keeps its unrestricted figures."""
    pitfalls = [pitfall for pitfall in pitfalls if history.project in (None, *pitfall.projects)]
    keys = [GROUP_PREFIX + pitfall.group for pitfall in pitfalls]
    keys += (create_trigger_watch(item.trigger).key for pitfall in pitfalls for item in pitfall.predictors)
    timelines = load_timelines(state, keys)
    restricted = []
    for pitfall in pitfalls:
        timeline = timelines[GROUP_PREFIX + pitfall.group]
        if not timeline.scopes:
            project = history.project or ""
            if any(history.includes(project, occurrence.timestamp) for occurrence in pitfall.occurrences):
                restricted.append(pitfall)
            continue
        statistics = _compute_statistics(timeline, history)
        if statistics["session_count"] >= (1 if pitfall.predictors else MIN_SESSIONS):
            success_count = sum(
                _count_successes(timelines[create_trigger_watch(predictor.trigger).key], predictor, history)
                for predictor in pitfall.predictors
            )
            sources = _restrict_sources(pitfall.sources, history)
            restricted.append(replace(pitfall, sources=sources, success_count=success_count, **statistics))
    return restricted


def list_failed_root_ids(state: MiningState, pitfalls: Iterable[Pitfall]) -> set[str]:
    groups = load_timelines(state, [GROUP_PREFIX + pitfall.group for pitfall in pitfalls]).values()
    return {entry.root_id for group in groups for scope in group.scopes for entry in group.iterate_latest(scope)}


def _compute_statistics(group: Timeline, history: HistoryFilter) -> PitfallStatistics:
    since = -inf if history.since is None else history.since
    matches = [
        (scope.project, entry.root_id, call)
        for scope in group.scopes
        if history.project in (None, scope.project)
        for entry in takewhile(lambda entry: entry.time >= since, group.iterate_latest(scope))
        for call in decode_entry(entry, _RootFailures).calls
        if history.includes(scope.project, call.timestamp)
    ]
    timestamps = [call.timestamp for _, _, call in matches if call.timestamp is not None]
    return PitfallStatistics(
        failure_count=len(matches),
        session_count=len({root_id for _, root_id, _ in matches}),
        cost=_restore_cost(_sum_columns(call.scaled_cost for _, _, call in matches)) if matches else Cost(),
        first_seen=min(timestamps, default=None),
        last_seen=max(timestamps, default=None),
        projects=tuple(sorted({project for project, _, _ in matches})),
    )


def _count_successes(successes: Timeline, predictor: Predictor, history: HistoryFilter) -> int:
    scopes = [scope for scope in predictor.observed_scopes if history.project in (None, scope.project)]
    if not history.has_period:
        return successes.sum_counts(scopes)[SUCCESS_COUNT]
    return sum(
        history.includes(scope.project, success.timestamp)
        for scope in scopes
        for entry in successes.iterate_latest(scope, inf if history.until is None else history.until)
        for success in decode_entry(entry, list[Success])
    )


def _restrict_sources(sources: Iterable[Source], history: HistoryFilter) -> tuple[Source, ...]:
    restricted = [
        replace(source, session_count=len(root_ids))
        for source in sources
        if (root_ids := {item.root_id for item in source.failures if history.includes(item.project, item.timestamp)})
    ]
    return tuple(sorted(restricted, key=lambda source: (-source.session_count, source.file)))


def get_rank_key(pitfall: Pitfall) -> tuple[int, int, str]:
    """Sort by most sessions, and then by most failures."""
    return -pitfall.session_count, -pitfall.failure_count, pitfall.id
