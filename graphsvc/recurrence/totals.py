"""The sums from which a cluster's figures follow. Runs can be added and removed, so no figure needs all the runs."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import accumulate

from msgspec import Struct

from graphsvc.domain.episodes import Verdict
from graphsvc.recurrence.models import MIN_SESSIONS, ClusterStatistics, RunMeasurement, get_week_number

_NANODOLLARS_PER_DOLLAR = 10**9


class RunTotals(Struct, array_like=True):
    """The one definition of a row's figures. The sums are integers, so they do not depend on the order of updates."""

    session_count: int = 0
    run_count: int = 0
    success_count: int = 0
    failure_count: int = 0
    timed_run_count: int = 0
    milliseconds: int = 0
    tokens: int = 0
    nanodollars: int = 0
    unpriced_tokens: int = 0
    avoidable_calls: int = 0
    avoidable_tokens: int = 0
    runs_by_avoidable_seconds: dict[float, int] = {}
    """A histogram of the nonzero values."""
    runs_by_week: dict[int, int] = {}
    sessions_by_project: dict[str, int] = {}
    first_seen: float | None = None
    last_seen: float | None = None

    def add_runs(self, runs: Sequence[RunMeasurement]) -> None:
        """`runs` must be all the runs of the cluster in one root session."""
        self._update_sums(runs, 1)
        self.extend_period(runs)

    def replace_runs(self, old_runs: Sequence[RunMeasurement], new_runs: Sequence[RunMeasurement]) -> bool:
        """Replace the runs of one root session. Return whether `first_seen` or `last_seen` may now be outdated."""
        self._update_sums(old_runs, -1)
        self.add_runs(new_runs)
        removed_timestamps = {run.started_at for run in old_runs} - {None, *(run.started_at for run in new_runs)}
        return not removed_timestamps.isdisjoint((self.first_seen, self.last_seen))

    def extend_period(self, runs: Iterable[RunMeasurement]) -> None:
        for run in runs:
            if (timestamp := run.started_at) is not None:
                if self.first_seen is None or timestamp < self.first_seen:
                    self.first_seen = timestamp
                if self.last_seen is None or timestamp > self.last_seen:
                    self.last_seen = timestamp

    def compute_statistics(self) -> ClusterStatistics:
        return ClusterStatistics(
            session_count=self.session_count,
            run_count=self.run_count,
            success_count=self.success_count,
            failure_count=self.failure_count,
            minutes_spent=round(self.milliseconds / 60_000, 2) if self.timed_run_count else None,
            avoidable_minutes=self._extrapolate_minutes() if self.timed_run_count else None,
            avoidable_calls=self.avoidable_calls,
            avoidable_tokens=self.avoidable_tokens,
            tokens=self.tokens,
            dollars=self.nanodollars / _NANODOLLARS_PER_DOLLAR,
            unpriced_tokens=self.unpriced_tokens,
            first_seen=self.first_seen,
            last_seen=self.last_seen,
            runs_by_week=tuple(sorted(self.runs_by_week.items())),
            sessions_by_project=tuple(sorted(self.sessions_by_project.items(), key=lambda pair: (-pair[1], pair[0]))),
        )

    def _update_sums(self, runs: Sequence[RunMeasurement], sign: int) -> None:
        self.session_count += sign * bool(runs)
        self.run_count += sign * len(runs)
        for project in {run.project for run in runs}:
            _add_count(self.sessions_by_project, project, sign)
        for run in runs:
            self.success_count += sign * (run.verdict is Verdict.SUCCESS)
            self.failure_count += sign * (run.verdict is Verdict.FAILURE)
            self.tokens += sign * run.tokens
            self.nanodollars += sign * round(run.dollars * _NANODOLLARS_PER_DOLLAR)
            self.unpriced_tokens += sign * run.unpriced_tokens
            self.avoidable_calls += sign * run.avoidable_calls
            self.avoidable_tokens += sign * run.avoidable_tokens
            if run.seconds is not None:
                self.timed_run_count += sign
                self.milliseconds += sign * round(1000 * run.seconds)
            if run.avoidable_seconds:
                _add_count(self.runs_by_avoidable_seconds, run.avoidable_seconds, sign)
            if run.started_at is not None:
                _add_count(self.runs_by_week, get_week_number(run.started_at), sign)

    def _extrapolate_minutes(self) -> float:
        """Return the low median of the nonzero savings times their count, or 0 if there are fewer than `MIN_SESSIONS`.

        Unlike a sum or an overall median, this is dominated by neither one long wait nor the runs with no saving."""
        histogram = self.runs_by_avoidable_seconds
        if (run_count := sum(histogram.values())) < MIN_SESSIONS:
            return 0
        values = sorted(histogram)
        cumulative_counts = zip(values, accumulate(map(histogram.__getitem__, values)), strict=True)
        median = next(seconds for seconds, count in cumulative_counts if 2 * count >= run_count)
        return round(median * run_count / 60, 2)


def _add_count[Key](counts: dict[Key, int], key: Key, delta: int) -> None:
    if count := counts.get(key, 0) + delta:
        counts[key] = count
    else:
        del counts[key]


def group_by_cluster(runs: Iterable[RunMeasurement]) -> dict[str, list[RunMeasurement]]:
    runs_by_cluster = defaultdict(list)
    for run in runs:
        runs_by_cluster[run.cluster_id].append(run)
    return runs_by_cluster


def compute_totals(runs_by_root: Iterable[Iterable[RunMeasurement]]) -> dict[str, RunTotals]:
    """Return the totals by cluster id. Each item of `runs_by_root` has the runs of one root session."""
    totals: dict[str, RunTotals] = defaultdict(RunTotals)
    for root_runs in runs_by_root:
        for cluster_id, runs in group_by_cluster(root_runs).items():
            totals[cluster_id].add_runs(runs)
    return totals
