"""The three steps of pitfall mining. Each reads only the keys that it is given, and returns those that it affects.

1. `apply_sessions` updates the timelines by what changed in some sessions.
2. `reduce_groups` reduces each changed group of failures, from its counts and a sample.
3. `select_pitfalls` chooses between groups that blame different commands for the same errors, and applies fading.

The result depends only on the sessions, not on their order or their batches.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from msgspec import Struct
from msgspec.structs import replace

from graphsvc.pitfalls.activity import (
    SessionActivity,
    Watch,
    create_exposure_watch,
    extract_activity,
    subscribe,
    update_activity,
)
from graphsvc.pitfalls.executions import Failure, SessionSummary
from graphsvc.pitfalls.fading import is_resolved
from graphsvc.pitfalls.grouping import update_groups
from graphsvc.pitfalls.models import PitfallStatus
from graphsvc.pitfalls.reduction import Reduction, reduce_group
from graphsvc.pitfalls.sampling import load_samples
from graphsvc.pitfalls.state import MiningState
from graphsvc.pitfalls.summaries import compact_failure
from graphsvc.pitfalls.timelines import load_timelines

_REDUCTIONS = "reductions/"


class SessionEvidence(Struct, frozen=True):
    """All that pitfall mining stores of one session."""

    activity: SessionActivity | None = None
    failures: tuple[Failure, ...] = ()


class DirtyGroups(Struct, frozen=True):
    to_reduce: set[str]
    to_select: set[str]


def extract_evidence(summary: SessionSummary) -> SessionEvidence:
    return SessionEvidence(extract_activity(summary), tuple(map(compact_failure, summary.failures)))


def apply_sessions(state: MiningState, changes: Mapping[str, Mapping[str, SessionEvidence]]) -> DirtyGroups:
    """`changes` are by root id and session id. Empty evidence removes a session from a root."""
    activity = {root: {key: item.activity for key, item in sessions.items()} for root, sessions in changes.items()}
    failures = {root: {key: item.failures for key, item in sessions.items()} for root, sessions in changes.items()}
    dirty = DirtyGroups(update_groups(state, failures), set())
    for watch, groups in update_activity(state, activity).items():
        (dirty.to_select if watch.is_exposure else dirty.to_reduce).update(groups)
    return dirty


def reduce_groups(state: MiningState, groups: Collection[str]) -> set[str]:
    """Store the reduction of each of `groups`. Return the groups whose selection may have changed."""
    old = state.get_many(_REDUCTIONS, groups, Reduction)
    new = {sample.group: reduce_group(sample) for sample in load_samples(state, groups)}
    changed_groups = set()
    for group in groups:
        if old.get(group) != new.get(group):
            state.put(_REDUCTIONS + group, new.get(group))
            changed_groups.add(group)
            for reduction in filter(None, (old.get(group), new.get(group))):
                changed_groups.update(reduction.peers)
    return changed_groups


def find_selected_reductions(state: MiningState, groups: Collection[str]) -> dict[str, Reduction]:
    """Return those of `groups` that are a pitfall, and are preferred to every other group with the same errors."""
    reductions = state.get_many(_REDUCTIONS, groups, Reduction)
    peers = state.get_many(_REDUCTIONS, {peer for item in reductions.values() for peer in item.peers}, Reduction)
    return {
        group: reduction
        for group, reduction in reductions.items()
        if all(
            _get_preference(peer) < _get_preference(reduction)
            for peer in map(peers.get, reduction.peers)
            if peer and group in peer.peers
        )
    }


def select_pitfalls(state: MiningState, groups: Collection[str]) -> dict[str, Reduction]:
    """Like `find_selected_reductions`, with the status that the sessions after each pitfall's last failure imply."""
    reductions = find_selected_reductions(state, groups)
    watches = {group: list(_iterate_exposure_watches(reduction)) for group, reduction in reductions.items()}
    groups_by_watch: dict[Watch, list[str]] = defaultdict(list)
    for group, group_watches in watches.items():
        for watch in group_watches:
            groups_by_watch[watch].append(group)
    subscribe(state, groups_by_watch)
    timelines = load_timelines(state, [watch.key for watch in groups_by_watch])
    for group, reduction in reductions.items():
        pitfall, first = reduction.pitfall, reduction.fading_start
        exposures = (timelines[watch.key] for watch in watches[group])
        if first and pitfall.last_seen and is_resolved(first, pitfall.last_seen, pitfall.session_count, exposures):
            faded = replace(pitfall, status=PitfallStatus.FADED, unmuted_status=PitfallStatus.FADED)
            reductions[group] = replace(reduction, pitfall=faded)
    return reductions


def _get_preference(reduction: Reduction) -> tuple[object, ...]:
    """Prefer a pitfall that has a fix or is predicted, and then that of the last command of the line."""
    pitfall = reduction.pitfall
    return bool(pitfall.fix), bool(pitfall.predictors), reduction.first_position, pitfall.group


def _iterate_exposure_watches(reduction: Reduction) -> Iterable[Watch]:
    projects = reduction.pitfall.projects if reduction.fading_start else ()
    return (create_exposure_watch(project, reduction.pitfall.action) for project in projects)
