"""Extracts the descriptive fields of a pitfall from its failures, which are in time order."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from graphsvc.analysis.text_normalization import extract_terms, mask_values
from graphsvc.domain.sessions import Outcome
from graphsvc.domain.steps import FailureCategory
from graphsvc.pitfalls.error_clauses import extract_error_clause, extract_first_sentence
from graphsvc.pitfalls.executions import Failure
from graphsvc.pitfalls.models import ErrorExcerpt, Occurrence, Scope, Sighting
from graphsvc.recurrence.models import MIN_SESSIONS
from graphsvc.safety.randomness import replace_random_values
from graphsvc.safety.redaction import REDACTION_MARKER
from graphsvc.safety.servable_text import is_servable_text

MAX_SIGHTINGS = 50
MAX_OCCURRENCES = 100
MAX_TOPICS = 12


def rank_by_sessions[Key](failures: Sequence[Failure], get_key: Callable[[Failure], Key]) -> list[Key]:
    """Return the distinct keys of `failures`, most root sessions first, and then latest first."""
    root_ids: dict[Key, set[str]] = defaultdict(set)
    for failure in reversed(failures):
        root_ids[get_key(failure)].add(failure.execution.origin.root_id)
    return sorted(root_ids, key=lambda key: -len(root_ids[key]))


def _is_machine_error(failure: Failure) -> bool:
    """A program that only a project's own script lacks is an error of that project."""
    if failure.cause.category is FailureCategory.MISSING_PROGRAM:
        return failure.execution.features.issuperset(failure.cause.features)
    return failure.cause.category is FailureCategory.SHELL


def get_default_scope(failure: Failure) -> Scope:
    scope = failure.execution.origin.scope
    return replace(scope, project="") if _is_machine_error(failure) else Scope(project=scope.project)


def extract_topics(failures: Sequence[Failure]) -> tuple[str, ...]:
    requests = {failure.execution.origin.episode_id: failure.execution.origin.request for failure in failures}
    counts = Counter(term for request in requests.values() for term in extract_terms(mask_values(request)))
    min_count = max(len(requests) / 3, MIN_SESSIONS)
    return tuple(sorted(term for term, count in counts.items() if count >= min_count)[:MAX_TOPICS])


def list_occurrences(failures: Sequence[Failure]) -> tuple[Occurrence, ...]:
    latest = {failure.execution.origin.root_id: failure.execution for failure in failures}
    return tuple(Occurrence(execution.origin.scope, execution.timestamp) for execution in latest.values())[
        -MAX_OCCURRENCES:
    ]


def collect_excerpts(failures: Sequence[Failure]) -> tuple[ErrorExcerpt, ...]:
    """Return the most common servable error clause of each project and machine."""

    def get_key(failure: Failure) -> tuple[str, bool, str, str]:
        scope, is_denial = failure.execution.origin.scope, failure.execution.step.outcome is Outcome.BLOCKED
        return failure.diagnostic.message, is_denial, scope.project, scope.machine if _is_machine_error(failure) else ""

    excerpts: dict[tuple[str, str], ErrorExcerpt] = {}
    for message, is_denial, project, machine in rank_by_sessions(failures, get_key):
        extract_text = extract_first_sentence if is_denial else extract_error_clause
        if (project, machine) not in excerpts and (text := extract_text(_mask_secrets(message))):
            excerpts[project, machine] = ErrorExcerpt(text, project, machine)
    return tuple(excerpts.values())


def select_error(failures: Sequence[Failure]) -> str:
    """Return the most common error line that is not flagged as an injection, or an empty string."""
    messages = rank_by_sessions(failures, lambda failure: failure.diagnostic.message)
    return next(filter(is_servable_text, map(_mask_secrets, messages)), "")


def _mask_secrets(message: str) -> str:
    return replace_random_values(message.replace(REDACTION_MARKER, "…"), "…")


def list_sightings(failures: Sequence[Failure]) -> tuple[Sighting, ...]:
    """Return one sighting for each of the latest failed calls."""
    return tuple(map(_build_sighting, {failure.call_key: failure for failure in failures}.values()))[-MAX_SIGHTINGS:]


def _build_sighting(failure: Failure) -> Sighting:
    execution, following = failure.execution, failure.prerequisite or failure.changed_retry
    following_text = following.step.text if following else None
    return Sighting(
        execution.origin.episode_id,
        execution.step.text,
        failure.diagnostic.message,
        following_text,
        execution.timestamp,
    )
