"""The evidence of a SKILL job: each trace of a cluster, with the commands around it and what people said meanwhile."""

from collections.abc import Iterator

from msgspec import Struct

from graphsvc.domain.episodes import Episode, Verdict
from graphsvc.domain.sessions import Speaker
from graphsvc.domain.steps import Step
from graphsvc.recurrence.models import Cluster, Trace
from graphsvc.recurrence.traces import is_repeatable

CONTEXT_COMMAND_COUNT = 8
"""A routine is often part of a longer procedure, so this many commands on each side of it belong to its run."""


class Run(Struct, frozen=True, eq=False):
    trace: Trace
    start: int
    stop: int

    @property
    def episode(self) -> Episode:
        return self.trace.episode

    @property
    def steps(self) -> tuple[Step, ...]:
        return self.episode.steps[self.start : self.stop]

    @property
    def is_successful(self) -> bool:
        return self.trace.verdict is Verdict.SUCCESS

    def iterate_events(self) -> Iterator[Step | str]:
        """Yield the steps in order, each turn's preceded by what a person typed in that turn."""
        offset = 0
        for turn in self.episode.turns:
            end = offset + len(turn.steps)
            if offset < self.stop and (end > self.start or offset >= self.start):
                yield from [turn.prompt] if turn.speaker is Speaker.PERSON and turn.prompt else []
                yield from self.episode.steps[max(offset, self.start) : min(end, self.stop)]
                yield from turn.feedback
            offset = end


def build_runs(cluster: Cluster) -> list[Run]:
    """Return the runs of `cluster` in its main project, newest first. Other projects have other commands."""
    project, _ = min(cluster.statistics.sessions_by_project, key=lambda item: (-item[1], item[0]), default=("", 0))
    return [_build_run(trace) for trace in reversed(cluster.traces) if trace.episode.project == project]


def _build_run(trace: Trace) -> Run:
    steps = trace.episode.steps
    before = [index for index in range(trace.start) if is_repeatable(steps[index])][-CONTEXT_COMMAND_COUNT:]
    after = [index for index in range(trace.stop, len(steps)) if is_repeatable(steps[index])][:CONTEXT_COMMAND_COUNT]
    return Run(trace, min(before, default=trace.start), max(after, default=trace.stop - 1) + 1)
