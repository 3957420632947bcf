"""Loads a bounded sample of a group's failures, and of the successes that they are compared with.

The sample is the latest evidence of each scope. It depends on what is stored, and not on the order of its arrival.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import islice
from math import inf

from graphsvc.pitfalls.activity import Success, Watch, create_trigger_watch, subscribe
from graphsvc.pitfalls.candidate_triggers import list_candidates
from graphsvc.pitfalls.executions import Failure
from graphsvc.pitfalls.grouping import load_grouped_failures
from graphsvc.pitfalls.models import Predictor, Scope, Trigger
from graphsvc.pitfalls.predictors import list_supported_candidates
from graphsvc.pitfalls.scope_inference import Observation
from graphsvc.pitfalls.state import MiningState
from graphsvc.pitfalls.statistics import GROUP_PREFIX, add_unsampled_counts
from graphsvc.pitfalls.timelines import (
    MIN_SCOPE_SAMPLE_SIZE,
    SAMPLE_SIZE,
    Entry,
    Timeline,
    decode_entry,
    load_timelines,
)


class GroupSample:
    def __init__(
        self, group: str, timeline: Timeline, entries: Mapping[Scope, Sequence[Entry]], failures: Collection[Failure]
    ) -> None:
        """`failures` are those of `entries`, which are the sample of `timeline`."""
        self.group, self.timeline = group, timeline
        self.candidates = {failure: list_candidates(failure) for failure in sorted(failures, key=_get_sort_key)}
        self.supported = list_supported_candidates(self.candidates)
        self.watches = {candidate.trigger: create_trigger_watch(candidate.trigger) for candidate in self.supported}
        self.success_timelines: Mapping[str, Timeline] = {}
        self._entries = entries

    def list_observations(self, trigger: Trigger, failures: Sequence[Failure]) -> list[Observation]:
        """Within each scope, the result covers a period in which neither failures nor successes are missing."""
        successes = self._get_successes(trigger)
        latest_entries = successes.sample_entries()
        failures_by_scope: dict[Scope, list[Failure]] = defaultdict(list)
        for failure in failures:
            failures_by_scope[failure.execution.origin.scope].append(failure)
        observations: list[tuple[tuple[float, str, int], Observation]] = []
        for scope in {*latest_entries, *failures_by_scope}:
            scope_failures, entries, start = failures_by_scope[scope], set(latest_entries.get(scope, ())), -inf
            if scope_failures:
                earlier_entries, start = self._sample_earlier_entries(successes, scope, scope_failures)
                entries.update(earlier_entries)
            observations += (
                (key, Observation(scope, failure))
                for failure in scope_failures
                if (key := failure.execution.sort_key)[0] >= start
            )
            observations += (
                ((run.timestamp or 0, run.session_id, run.position), Observation(scope, None))
                for entry in entries
                for run in decode_entry(entry, list[Success])
                if (run.timestamp or 0) >= start
            )
        return [observation for _, observation in sorted(observations, key=lambda item: item[0])]

    def list_working_scopes(self, trigger: Trigger) -> list[Scope]:
        return self._get_successes(trigger).scopes

    def add_unsampled_counts(self, predictor: Predictor) -> Predictor:
        return add_unsampled_counts(predictor, self.timeline, self._get_successes(predictor.trigger))

    def _get_successes(self, trigger: Trigger) -> Timeline:
        return self.success_timelines[self.watches[trigger].key]

    def _sample_earlier_entries(
        self, successes: Timeline, scope: Scope, failures: Sequence[Failure]
    ) -> tuple[list[Entry], float]:
        """Return the successes up to the last of `failures`, and the time before which either sample is incomplete."""
        last_time = max(failure.execution.timestamp or 0 for failure in failures)
        limit = max(SAMPLE_SIZE // len(self._entries), MIN_SCOPE_SAMPLE_SIZE)
        entries = list(islice(successes.iterate_latest(scope, last_time), limit + 1))
        start = entries[-1].time if len(entries) > limit else -inf
        if len(self._entries[scope]) < self.timeline.count_entries(scope):
            start = max(start, min(entry.earliest_time or 0 for entry in self._entries[scope]))
        return entries, start


def _get_sort_key(failure: Failure) -> tuple[float, tuple[str, int], int]:
    return failure.execution.timestamp or 0, failure.call_key, failure.execution.position


def load_samples(state: MiningState, groups: Collection[str]) -> list[GroupSample]:
    """Return the sample of each of `groups` that has failures, and subscribe it to the triggers that it tests."""
    timelines = load_timelines(state, [GROUP_PREFIX + group for group in groups])
    entries = {group: found for group in groups if (found := timelines[GROUP_PREFIX + group].sample_entries())}
    root_ids = {entry.root_id for by_scope in entries.values() for listed in by_scope.values() for entry in listed}
    failures = load_grouped_failures(state, root_ids)
    samples = []
    groups_by_watch: dict[Watch, list[str]] = defaultdict(list)
    for group, group_entries in entries.items():
        group_failures = [
            failure
            for scope, scope_entries in group_entries.items()
            for entry in scope_entries
            for failure in failures[group, entry.root_id]
            if failure.execution.origin.scope == scope
        ]
        samples.append(GroupSample(group, timelines[GROUP_PREFIX + group], group_entries, group_failures))
        for watch in samples[-1].watches.values():
            groups_by_watch[watch].append(group)
    subscribe(state, groups_by_watch)
    success_timelines = load_timelines(state, [watch.key for watch in groups_by_watch])
    for sample in samples:
        sample.success_timelines = success_timelines
    return samples
