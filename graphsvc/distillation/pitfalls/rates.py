"""Measures whether approved advice helped: the share of sessions with its failure, before and after its approval."""

from collections.abc import Collection, Mapping

from msgspec import Struct

from graphsvc.distillation.preferences.repetitions import MIN_REPETITIONS


class FailureRate(Struct, frozen=True):
    """Counts of root sessions. One that started before the approval counts as before, since it was not briefed."""

    failed_before: int
    sessions_before: int
    failed_after: int
    sessions_after: int

    @property
    def is_ineffective(self) -> bool:
        """Whether the rate has not fallen."""
        is_as_frequent = self.failed_after * self.sessions_before >= self.failed_before * self.sessions_after
        return self.failed_after >= MIN_REPETITIONS and is_as_frequent


def compute_failure_rate(
    start_times: Mapping[str, float | None], failed_ids: Collection[str], approved_at: float | None
) -> FailureRate:
    """`start_times` has the root sessions of the failure's projects. An undated one counts as before."""
    after = {key for key, start in start_times.items() if approved_at is not None and (start or 0) >= approved_at}
    before = start_times.keys() - after
    return FailureRate(
        len(before.intersection(failed_ids)), len(before), len(after.intersection(failed_ids)), len(after)
    )
