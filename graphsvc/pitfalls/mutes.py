"""Finds the stored mute that applies to a pitfall, although the pitfall's id or failures may have changed since."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Protocol

from graphsvc.domain.ids import compute_content_id
from graphsvc.domain.steps import ErrorKind
from graphsvc.pitfalls.candidate_triggers import Candidate
from graphsvc.pitfalls.causes import compute_cause_id
from graphsvc.pitfalls.executions import Failure
from graphsvc.pitfalls.features import normalize_action
from graphsvc.pitfalls.models import FeatureKind, Muting, Pitfall, Trigger

_KINDS_WITHOUT_IDS = (FeatureKind.SYNTAX, FeatureKind.SUBCOMMAND)


class FailureText(Protocol):
    @property
    def episode_id(self) -> str: ...

    @property
    def error(self) -> str: ...


def create_muting(pitfall: Pitfall, failures: Iterable[FailureText], timestamp: float, *, is_muted: bool) -> Muting:
    """`failures` are the latest of `pitfall`."""
    aliases = {pitfall.group, *pitfall.former_ids} - {pitfall.id}
    return Muting(pitfall.id, is_muted, timestamp, tuple(sorted(aliases)), tuple(sorted(_hash_failures(failures))))


def is_muted(pitfall: Pitfall, aliases: Collection[str], mutings: Sequence[Muting]) -> bool:
    if not any(muting.muted for muting in mutings):
        return False
    muting = find_muting(pitfall, aliases, mutings)
    return bool(muting and muting.muted)


def find_muting(pitfall: Pitfall, aliases: Collection[str], mutings: Sequence[Muting]) -> Muting | None:
    """Return the latest decision on the id of `pitfall`, or else the latest on any of its `aliases` or failures."""
    other_ids, evidence = {*aliases, *pitfall.former_ids}, _hash_failures(pitfall.sightings)
    priorities = {
        muting: (is_direct, muting.timestamp, muting.muted)
        for muting in mutings
        if (is_direct := pitfall.id in (muting.pitfall_id, *muting.aliases))
        or not other_ids.isdisjoint((muting.pitfall_id, *muting.aliases))
        or 2 * len(evidence.intersection(muting.evidence)) > len(muting.evidence)
    }
    return max(priorities, key=priorities.__getitem__, default=None)


def list_aliases(candidates: Mapping[Failure, Sequence[Candidate]]) -> list[str]:
    """Return the ids that the same failures can have had, in this release or an earlier one."""
    triggers = {trigger for failure, listed in candidates.items() for trigger in _iterate_triggers(failure, listed)}
    causes = {failure.cause for failure in candidates}
    return sorted({*map(compute_cause_id, causes), *map(compute_content_id, triggers)})


def _hash_failures(failures: Iterable[FailureText]) -> set[str]:
    return {compute_content_id(failure.episode_id, failure.error) for failure in failures}


def _iterate_triggers(failure: Failure, candidates: Sequence[Candidate]) -> Iterator[Trigger]:
    """Yield the triggers to which release 0.1.0, whose ids were hashes of triggers, could attribute `failure`."""
    step = failure.execution.step
    if step.error_kind in (None, ErrorKind.FINDING, ErrorKind.OUTAGE):
        return
    candidates = [candidate for candidate in candidates if candidate.trigger.feature[1] not in _KINDS_WITHOUT_IDS]
    has_named = any(candidate.is_named and not candidate.trigger.missing_features for candidate in candidates)
    yield from (
        candidate.trigger
        for candidate in candidates
        if candidate.is_named or candidate.trigger.missing_features or not has_named
    )
    for action, kind, word in failure.cause.features:
        if kind is FeatureKind.VALUE:
            yield Trigger((action, FeatureKind.FLAG, word.partition(" ")[0]))
    if not has_named:
        yield Trigger((normalize_action(step.action), FeatureKind.ACTION, ""))
