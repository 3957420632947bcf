"""Counts how often a rule's check was obeyed in one session."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from msgspec import Struct

from graphsvc.domain.episodes import Episode
from graphsvc.rules.checks import CheckIndex, evaluate_session
from graphsvc.rules.models import Check, ComplianceCounts

Occasions = Counter[tuple[str, bool, bool]]
"""How often a check applied, by project, by whether its rule was approved by then, and by whether it was obeyed."""


class TimedCheck(Struct, frozen=True):
    check: Check
    approved_at: float | None


class OccasionCounter:
    """Counts an "X before Y" check each time that it applies, and a "never X" check once for each session."""

    def __init__(self, checks: Mapping[int, TimedCheck]) -> None:
        """The keys of `checks` identify them in results."""
        self._checks = checks
        self._index = CheckIndex(item.check for item in checks.values())

    def count_session(self, episodes: Sequence[Episode]) -> dict[int, Occasions]:
        if not episodes:
            return {}
        results: dict[Check, list[tuple[float, bool]]] = defaultdict(list)
        for check, timestamp, is_obeyed in evaluate_session(episodes, self._index):
            results[check].append((timestamp, is_obeyed))
        project, started_at = episodes[0].project, episodes[0].started_at or 0
        counts = {}
        for number, item in self._checks.items():
            approved_at = math.inf if item.approved_at is None else item.approved_at
            occasions = results[item.check] if item.check.first else [(started_at, not results[item.check])]
            if occasions:
                counts[number] = Counter((project, time >= approved_at, is_obeyed) for time, is_obeyed in occasions)
        return counts


def summarize_occasions(
    occasions: Mapping[tuple[str, bool, bool], int], projects: Sequence[str]
) -> tuple[ComplianceCounts, ComplianceCounts]:
    """Return the compliance before and after the approval, in `projects`, or in all if there are none."""
    counts = Counter[tuple[bool, bool]]()
    for (project, is_approved, is_obeyed), count in occasions.items():
        if not projects or project in projects:
            counts[is_approved, is_obeyed] += count
    before, after = (
        ComplianceCounts(counts[is_approved, True], counts[is_approved, True] + counts[is_approved, False])
        for is_approved in (False, True)
    )
    return before, after
