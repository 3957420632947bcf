"""Chooses the pitfalls that get a job, and locates their sampled failures in their episodes."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from msgspec import Struct

from graphsvc.domain.episodes import Episode
from graphsvc.domain.steps import Step
from graphsvc.pitfalls.models import Pitfall, PitfallStatus, Reach, Sighting
from graphsvc.pitfalls.statistics import get_rank_key
from graphsvc.recurrence.models import MIN_SESSIONS

MAX_PITFALLS_PER_PROJECT = 20
"""They fit in one job. Answered ones count, so a pitfall gets a job later only if it becomes one of the commonest."""


class FailureSample(Struct, frozen=True):
    sighting: Sighting
    episode: Episode

    @property
    def step(self) -> Step | None:
        """The step that failed, or None if a newer analysis no longer has it."""
        sighting = self.sighting
        steps = [
            step
            for step in self.episode.steps
            if (step.error or step.diagnostics) and step.text.startswith(sighting.command)
        ]
        return min(steps, key=lambda step: sighting.error not in step.error_output, default=None)

    @property
    def later_steps(self) -> list[Step]:
        failure = self.step
        return [step for step in self.episode.steps if failure and step.call_index > failure.call_index]


class PitfallEvidence(Struct, frozen=True):
    pitfall: Pitfall
    samples: tuple[FailureSample, ...]
    """Latest first."""


def get_main_project(pitfall: Pitfall) -> str:
    counts = Counter(occurrence.scope.project for occurrence in pitfall.occurrences)
    return min(pitfall.projects, key=lambda project: (-counts[project], project), default="")


def select_pitfalls(pitfalls: Iterable[Pitfall], project: str | None) -> dict[str, list[Pitfall]]:
    """Return the commonest active pitfalls by main project, that of the commonest pitfall first."""
    selected: dict[str, list[Pitfall]] = defaultdict(list)
    for pitfall in sorted(pitfalls, key=get_rank_key):
        if pitfall.status is PitfallStatus.ACTIVE and pitfall.session_count >= MIN_SESSIONS:
            selected[get_main_project(pitfall)].append(pitfall)
    return {name: items[:MAX_PITFALLS_PER_PROJECT] for name, items in selected.items() if project in (None, name)}


def build_evidence(pitfall: Pitfall, sightings: Iterable[Sighting], episodes: Mapping[str, Episode]) -> PitfallEvidence:
    """Unless the machine or the agent is the cause, only the main project's samples are kept: remedies differ."""
    samples = [FailureSample(item, episodes[item.episode_id]) for item in sightings if item.episode_id in episodes]
    if pitfall.reach is Reach.PROJECT:
        project = get_main_project(pitfall)
        samples = [sample for sample in samples if sample.episode.project == project] or samples
    return PitfallEvidence(pitfall, tuple(samples))
