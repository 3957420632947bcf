"""Optimistic concurrency for reviews. A revision identifies a candidate, skill or rule as a reviewer read it."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Protocol

from graphsvc.domain.errors import ConflictError, InvalidInputError
from graphsvc.domain.ids import compute_content_id

_REVISION = re.compile(r"([0-9]{1,9})-[0-9a-f]{20}")


class ReviewDecision(Protocol):
    @property
    def who(self) -> str: ...
    @property
    def at(self) -> float: ...
    @property
    def past_participle(self) -> str: ...


def format_revision(decision_count: int, *content: object) -> str:
    """Return `COUNT-HASH`. `content` holds the values that new logs can change without a decision."""
    return f"{decision_count}-{compute_content_id(*content)}"


def get_next_timestamp(decisions: Sequence[ReviewDecision], now: float) -> float:
    """Return `now`, or a time just after the last of `decisions` if another server's clock is ahead of this one's."""
    return max(now, decisions[-1].at + 0.001) if decisions else now


def describe_decision(decision: ReviewDecision) -> str:
    timestamp = datetime.fromtimestamp(decision.at, UTC)
    return f"{decision.past_participle} by {decision.who} at {timestamp:%Y-%m-%d %H:%M:%S} UTC"


def check_no_later_decision(subject: str, expected_revision: str, decisions: Sequence[ReviewDecision]) -> None:
    """Raise `ConflictError` if any of the `decisions` on `subject`, oldest first, came after `expected_revision`."""
    match = _REVISION.fullmatch(expected_revision)
    if not match:
        raise InvalidInputError(f"`revision` must be the `revision` of {subject}, not {expected_revision[:50]!r}.")
    if later_decisions := decisions[int(match[1]) :]:
        raise ConflictError(
            f"Conflict: {subject} was already {', then '.join(map(describe_decision, later_decisions))}. "
            "Your decision was not stored."
        )


def check_revision(
    subject: str, expected_revision: str | None, read_revision: str, decisions: Sequence[ReviewDecision]
) -> None:
    """Raise `ConflictError` if `subject` has changed since `expected_revision` or since this request read it."""
    if expected_revision is not None:
        check_no_later_decision(subject, expected_revision, decisions)
    check_no_later_decision(subject, read_revision, decisions)
    if expected_revision not in (None, read_revision):
        raise ConflictError(
            f"Conflict: {subject} has changed since revision {expected_revision}, and is now at {read_revision}. "
            "Your decision was not stored. Read it again."
        )
