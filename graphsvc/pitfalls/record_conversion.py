"""Converts a pitfall of graph format 1, so that hooks warn of it until the first consolidation replaces it."""

import msgspec
from msgspec import Struct

from graphsvc.domain.steps import FailureCategory
from graphsvc.pitfalls.models import Cause, Cost, Occurrence, Pitfall, PitfallStatus, Predictor, Scope, Trigger
from graphsvc.safety import redact


class _Format1Pitfall(Struct, frozen=True):
    id: str
    trigger: Trigger
    scopes: tuple[dict[str, str], ...]
    status: PitfallStatus
    foreseeable: bool
    failures: int
    successes: int
    sessions: int
    seconds: float
    tokens: int
    first_seen: float | None
    last_seen: float | None
    projects: tuple[str, ...]
    topics: tuple[str, ...]


def convert_record(record: str) -> Pitfall | None:
    """Return None if the JSON `record` has another schema, or its trigger contains a secret.

    The error text and the fix are omitted, because they have not passed this release's redaction and fix validation.
    """
    try:
        old = msgspec.json.decode(record, type=_Format1Pitfall)
    except msgspec.ValidationError:
        return None
    action, _, word = old.trigger.feature
    if redact(command := f"{action} {word}") != command:
        return None
    scopes = tuple(Scope(**scope) for scope in old.scopes)
    is_faded = old.status is PitfallStatus.FADED
    predictor = Predictor(old.trigger, scopes, None, old.failures, old.successes, old.sessions, is_faded)
    return Pitfall(
        id=old.id,
        group=old.id,
        causes=(Cause(FailureCategory.OTHER, features=(old.trigger.feature,)),),
        action=action or word,
        predictors=(predictor,) if old.foreseeable else (),
        scopes=scopes,
        status=old.status,
        unmuted_status=PitfallStatus.FADED if is_faded else PitfallStatus.ACTIVE,
        error="",
        fix=None,
        withheld_fix=None,
        failure_count=old.failures,
        success_count=old.successes,
        session_count=old.sessions,
        cost=Cost(old.failures, old.seconds, old.tokens, unpriced_tokens=old.tokens),
        first_seen=old.first_seen,
        last_seen=old.last_seen,
        projects=old.projects,
        topics=old.topics,
        occurrences=tuple(Occurrence(Scope(project=project), old.last_seen) for project in old.projects),
        excerpts=(),
    )
