"""Measures whether an approved rule helped: how often people had to ask for it, before and after its approval."""

import math
from collections.abc import Sequence

from msgspec import Struct

from graphsvc.rules.evidence import list_requests
from graphsvc.rules.models import Rule

MIN_REPETITIONS = 3
"""Fewer than this since the approval are no evidence that a rule is ineffective."""


class SessionMessages(Struct, frozen=True):
    """The messages of one root session."""

    root_id: str
    first_sent_at: float | None
    last_sent_at: float | None
    is_distilled: bool


class Repetitions(Struct, frozen=True):
    """Counts of root sessions. One that spans the approval counts on both sides."""

    requested_before: int
    sessions_before: int
    requested_after: int
    sessions_after: int
    undistilled_sessions: int

    @property
    def is_ineffective(self) -> bool:
        """Whether the rate has not fallen."""
        is_as_frequent = self.requested_after * self.sessions_before >= self.requested_before * self.sessions_after
        return self.requested_after >= MIN_REPETITIONS and is_as_frequent


def count_repetitions(rule: Rule, sessions: Sequence[SessionMessages]) -> Repetitions:
    """A session that no job has read is left out, unless it has a known request. An undated one counts as before."""
    approved_at = math.inf if rule.approved_at is None else rule.approved_at
    requests = list_requests(rule.mentions)
    requested_before = {request.root_id for request in requests if (request.sent_at or 0) < approved_at}
    requested_after = {request.root_id for request in requests if (request.sent_at or 0) >= approved_at}
    distilled = {session.root_id for session in sessions if session.is_distilled}
    before = {session.root_id for session in sessions if (session.first_sent_at or 0) < approved_at}
    after = {session.root_id for session in sessions if (session.last_sent_at or 0) >= approved_at}
    return Repetitions(
        len(requested_before),
        len(requested_before | (before & distilled)),
        len(requested_after),
        len(requested_after | (after & distilled)),
        len(after - distilled - requested_after),
    )
