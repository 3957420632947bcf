"""Detects that the failures of a pitfall without a trigger have stopped."""

import math
from collections.abc import Iterable

from graphsvc.pitfalls.timelines import Timeline
from graphsvc.recurrence.models import MIN_SESSIONS

MAX_ABSENCE_PROBABILITY = 0.01


def is_resolved(first: float, last: float, session_count: int, exposures: Iterable[Timeline]) -> bool:
    """Whether so many later sessions ran an action without its failure that chance is an unlikely explanation.

    `session_count` root sessions failed between the times `first` and `last`. `exposures` have the start time of each
    root session that ran the action in a project of the failures."""
    earlier_count = later_count = 0
    for timeline in exposures:
        until_last_count = timeline.count_entries_before(math.nextafter(last, math.inf))
        earlier_count += until_last_count - timeline.count_entries_before(first)
        later_count += timeline.count_entries() - until_last_count
    # The probability of no failure in the later sessions, if all sessions had the same unknown failure rate.
    exposed_count = max(earlier_count, session_count) + MIN_SESSIONS
    probability = math.prod(
        (exposed_count - index) / (exposed_count + later_count - index) for index in range(session_count - 1)
    )
    return probability < MAX_ABSENCE_PROBABILITY
