"""What a candidate says about the pitfalls that its runs met, and about the dependents of what it touches."""

from collections import defaultdict
from collections.abc import Sequence

from graphsvc.domain.ids import compute_content_id
from graphsvc.entities.models import BlastRadius
from graphsvc.pitfalls.messages import format_note
from graphsvc.pitfalls.models import FeatureKind, FixKind, Pitfall, Trigger
from graphsvc.recurrence.models import Cluster
from graphsvc.skills.compiler.procedures import Procedure
from graphsvc.skills.queue_entries import QueueEntry
from graphsvc.skills.sources import CatalogSources

MAX_NOTICES = 5
"""The most pitfalls, and the most entities with dependents, that a candidate mentions."""


class _ProjectPitfalls:
    def __init__(self, pitfalls: Sequence[Pitfall]) -> None:
        self.triggers = frozenset(trigger for pitfall in pitfalls for trigger in _list_triggers(pitfall))
        self.triggers_by_program: dict[str, list[Trigger]] = defaultdict(list)
        for trigger in self.triggers:
            self.triggers_by_program[trigger.feature[0].partition(" ")[0]].append(trigger)
        # A pitfall with no known fix would tell an agent nothing that it can act on.
        self.fixed_by_episode: dict[str, list[Pitfall]] = defaultdict(list)
        for pitfall in pitfalls:
            for sighting in pitfall.sightings if pitfall.fix else ():
                self.fixed_by_episode[sighting.episode_id].append(pitfall)


class ActivePitfalls:
    """Indexes the pitfalls of each project once, so that a candidate's work follows only those that concern it."""

    def __init__(self, sources: CatalogSources) -> None:
        self._sources = sources
        self._by_project: dict[str, _ProjectPitfalls] = {}

    def collect_triggers(self, entry: QueueEntry) -> frozenset[Trigger]:
        return frozenset[Trigger]().union(*(project.triggers for project in self._load_projects(entry)))

    def compute_id(self, entry: QueueEntry) -> str:
        """Return a hash of all that the procedure of `entry` can take from the pitfalls."""
        # The action of a feature of the shell is empty.
        programs = {"", *(action.partition(" ")[0] for action in entry.actions)}
        triggers = {
            trigger
            for project in self._load_projects(entry)
            for program in programs & project.triggers_by_program.keys()
            for trigger in project.triggers_by_program[program]
        }
        return compute_content_id(sorted(triggers), sorted(map(format_note, self._list_fixed_pitfalls(entry))))

    def describe_failures(self, entry: QueueEntry, cluster: Cluster, procedure: Procedure) -> tuple[str, ...]:
        """Return a sentence for each of the most frequent pitfalls that the steps of `procedure` met in `cluster`."""
        labels = {step.label for step in procedure.steps}
        commands = {
            (trace.episode.id, step.text) for trace in cluster.traces for step in trace.span if step.action in labels
        }
        pitfalls = [
            pitfall
            for pitfall in self._list_fixed_pitfalls(entry)
            if any((item.episode_id, item.command) in commands for item in pitfall.sightings)
        ]
        pitfalls.sort(key=lambda pitfall: (-pitfall.session_count, pitfall.id))
        return tuple(map(format_note, pitfalls[:MAX_NOTICES]))

    def _load_projects(self, entry: QueueEntry) -> list[_ProjectPitfalls]:
        if missing_projects := set(entry.projects).difference(self._by_project):
            pitfalls = self._sources.list_active_pitfalls(missing_projects)
            for project in missing_projects:
                self._by_project[project] = _ProjectPitfalls([item for item in pitfalls if project in item.projects])
        return [self._by_project[project] for project in entry.projects]

    def _list_fixed_pitfalls(self, entry: QueueEntry) -> list[Pitfall]:
        pitfalls_by_id = {
            pitfall.id: pitfall
            for project in self._load_projects(entry)
            for episode_id in entry.failed_episode_ids
            for pitfall in project.fixed_by_episode.get(episode_id, ())
        }
        return list(pitfalls_by_id.values())


def find_blast_radii(cluster: Cluster, sources: CatalogSources) -> list[BlastRadius]:
    """Return the blast radius of each entity that has dependents and that the steps of `cluster` access."""
    actions = {step.action for step in cluster.steps}
    accesses = {
        (access, trace.episode.project)
        for trace in cluster.traces
        for step in trace.steps
        if step.action in actions
        for access in step.entity_accesses
    }
    return sorted(sources.find_blast_radii(accesses), key=lambda radius: radius.entity)[:MAX_NOTICES]


def _list_triggers(pitfall: Pitfall) -> list[Trigger]:
    """Return what predicts `pitfall`, and the option that its fix removes."""
    triggers = [predictor.trigger for predictor in pitfall.predictors if not predictor.is_faded]
    if pitfall.fix and pitfall.fix.target and pitfall.fix.kind in (FixKind.DROP, FixKind.DROP_WITH_VALUE):
        triggers.append(Trigger((pitfall.action, FeatureKind.FLAG, pitfall.fix.target)))
    return triggers
