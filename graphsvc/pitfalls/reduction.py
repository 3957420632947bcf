"""Reduces the sample and the counts of one group of failures to a pitfall."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from msgspec import Struct

from graphsvc.analysis.outcomes import tokenize_error
from graphsvc.domain.steps import FailureCategory
from graphsvc.pitfalls.candidate_triggers import Candidate
from graphsvc.pitfalls.causes import compute_cause_id
from graphsvc.pitfalls.evidence import (
    collect_excerpts,
    extract_topics,
    get_default_scope,
    list_occurrences,
    list_sightings,
    rank_by_sessions,
    select_error,
)
from graphsvc.pitfalls.executions import Failure, count_calls, count_sessions
from graphsvc.pitfalls.fix_validation import FixSelection, select_command_fix, select_context_fix
from graphsvc.pitfalls.models import FixKind, Pitfall, PitfallStatus, Predictor, Trigger
from graphsvc.pitfalls.mutes import list_aliases
from graphsvc.pitfalls.predictors import find_predictors
from graphsvc.pitfalls.recoveries import REJECTION_CATEGORIES
from graphsvc.pitfalls.sampling import GroupSample
from graphsvc.pitfalls.sources import find_sources
from graphsvc.pitfalls.statistics import list_peers, read_statistics
from graphsvc.recurrence.models import MIN_SESSIONS
from graphsvc.safety.servable_text import is_servable_text

MAX_FIX_TRIGGERS = 5
MIN_INCIDENTAL_SESSIONS = 3
"""The threshold for the categories that two sessions can share by chance."""

_INCIDENTAL_CATEGORIES = (FailureCategory.PATH, FailureCategory.TEST)

_Candidates = Mapping[Failure, Sequence[Candidate]]


class Reduction(Struct, frozen=True, array_like=True):
    pitfall: Pitfall
    """Its id is computed from its content, and it is not muted."""
    aliases: list[str]
    peers: list[str]
    """The groups that may attribute the same errors to other commands of their lines."""
    first_position: tuple[float, str, int]
    fading_start: float | None
    """When the first failure's episode began, if the pitfall is to fade once later sessions do not meet it."""


def reduce_group(sample: GroupSample) -> Reduction | None:
    """Return None if the failures are no pitfall."""
    candidates, failures = sample.candidates, list(sample.candidates)
    statistics = read_statistics(sample.timeline)
    if statistics["session_count"] < MIN_SESSIONS and not any(candidate.is_named for candidate in sample.supported):
        return None
    predictors = find_predictors(candidates, sample.supported, sample)
    if statistics["session_count"] < MIN_SESSIONS and not predictors:
        return None
    causes = rank_by_sessions(failures, lambda failure: failure.cause)
    fix = _select_group_fix(candidates, predictors)
    action = rank_by_sessions(failures, lambda failure: failure.execution.step.action)[0]
    subject_words = [action, causes[0].name, *(word for feature in causes[0].features for word in feature)]
    if not (any(fix) or _is_significant(failures)) or not is_servable_text(" ".join(subject_words)):
        return None
    # The earliest cause gives the id, so that the id does not change when a later group is merged in.
    pitfall_id = compute_cause_id(
        next((failure.cause for failure in failures if failure.cause.features), failures[0].cause)
    )
    is_predicted = 2 * sum(predictor.failure_count for predictor in predictors) > count_calls(failures)
    # A success disproves a rejection. Any other failure may depend on a state that comes and goes.
    is_disproved = is_predicted and causes[0].category in REJECTION_CATEGORIES
    can_fade = all(predictor.is_faded for predictor in predictors)
    status = PitfallStatus.FADED if can_fade and is_disproved else PitfallStatus.ACTIVE
    scopes = {scope for predictor in predictors for scope in predictor.scopes}
    counted_predictors = tuple(map(sample.add_unsampled_counts, predictors))
    pitfall = Pitfall(
        id=pitfall_id,
        group=sample.group,
        causes=tuple(causes),
        action=action,
        predictors=counted_predictors,
        scopes=tuple(sorted(scopes if is_predicted else scopes | set(map(get_default_scope, failures)))),
        status=status,
        unmuted_status=status,
        error=select_error(failures),
        fix=fix.served,
        withheld_fix=fix.withheld,
        topics=extract_topics(failures),
        occurrences=list_occurrences(failures),
        excerpts=collect_excerpts(failures),
        sightings=list_sightings(failures),
        sources=find_sources(predictors, failures),
        is_action_ambiguous=_is_action_ambiguous(action, failures),
        has_dominant_predictor=bool(predictors) and 2 * predictors[0].session_count > count_sessions(failures),
        success_count=sum(predictor.success_count for predictor in counted_predictors),
        **statistics,
    )
    first = failures[0].execution
    started_at = first.origin.started_at and min(first.origin.started_at, pitfall.first_seen or first.origin.started_at)
    fading_start = started_at if can_fade and not is_disproved else None
    return Reduction(pitfall, list_aliases(candidates), list_peers(sample.timeline), first.sort_key, fading_start)


def _is_action_ambiguous(action: str, failures: Sequence[Failure]) -> bool:
    """Whether every failed line had several candidates for its error, and no error names the program of `action`."""
    program = action.partition(" ")[0]
    return not any(
        failure.execution.is_attributed or program in tokenize_error(failure.diagnostic.message.lower())
        for failure in failures
    )


def _is_significant(failures: Sequence[Failure]) -> bool:
    """False if `failures`, which have no fix, may be a coincidence, ordinary work or a program's log messages."""
    session_count, category = count_sessions(failures), failures[0].cause.category
    if category in _INCIDENTAL_CATEGORIES and session_count < MIN_INCIDENTAL_SESSIONS:
        return False
    if category is FailureCategory.TEST:
        edited = (failure for failure in failures if failure.recovery and failure.recovery.edited_paths)
        return 2 * count_sessions(edited) < session_count
    return not all(failure.diagnostic.is_tentative for failure in failures)


def _select_group_fix(candidates: _Candidates, predictors: Sequence[Predictor]) -> FixSelection:
    """Try the predictors, then the context, and then the candidates whose commands often succeed."""
    failures = list(candidates)
    if fix := next((predictor.fix for predictor in predictors[:1] if predictor.fix), None):
        return FixSelection(served=fix)
    explained: dict[Trigger, list[Failure]] = defaultdict(list)
    for failure in failures:
        for candidate in candidates[failure] if failure.changed_retry else ():
            explained[candidate.trigger].append(failure)
    triggers = [predictor.trigger for predictor in predictors[:1]] or sorted(
        (trigger for trigger in explained if count_sessions(explained[trigger]) >= MIN_SESSIONS),
        key=lambda trigger: (-len(explained[trigger]), trigger),
    )
    selections = [select_context_fix(failures)]
    for trigger in triggers[:MAX_FIX_TRIGGERS]:
        selection = select_command_fix(trigger, explained[trigger])
        if not selection.served or selection.served.kind is not FixKind.EXAMPLE:
            selections.append(selection)
    return max(selections, key=lambda selection: (bool(selection.served), bool(selection.withheld)))
