"""The choices that depend on the whole review queue: which procedures are duplicates, and what each is named."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from msgspec import Struct
from msgspec.structs import replace

from graphsvc.skills.compiler.procedures import CommandSet
from graphsvc.skills.usage import select_covering_skill


class Assignment(Struct, frozen=True, array_like=True):
    name: str = ""
    covered_by: str | None = None
    duplicate_of: str | None = None
    """The title of an earlier candidate or skill that has every default step."""


class CompiledProcedure(Struct, frozen=True, array_like=True):
    rank: str
    title: str
    commands: CommandSet
    proposed_name: str
    skill_name: str | None
    """Set if the cluster is that of an active skill."""
    episode_counts: dict[str, float]
    """From `count_skill_episodes`."""
    is_written: bool = False
    """Whether a model wrote it. `commands` then has only labels."""

    def includes(self, other: CompiledProcedure) -> bool:
        """A model-written procedure is never included, since its prose is not in its commands."""
        labels = tuple(command[:1] for command in other.commands.default_commands)
        commands = replace(other.commands, default_commands=labels) if self.is_written else other.commands
        return not other.is_written and self.commands.includes(commands)


class QueueEntry(Struct, array_like=True):
    """A cluster whose result can change while the cluster does not. Most clusters are refused, and have no entry."""

    projects: tuple[str, ...]
    actions: tuple[str, ...]
    failed_episode_ids: tuple[str, ...]
    """The episodes of the sampled runs in which a step has a diagnostic."""
    pitfalls_id: str = ""
    """From `ActivePitfalls.compute_id`."""
    procedure: CompiledProcedure | None = None
    """None if a pitfall warns of one of its steps."""
    assignment: Assignment = Assignment()


class NameAllocator:
    def __init__(self, used_names: Iterable[str]) -> None:
        self._used_names = set(used_names)

    def allocate_name(self, name: str, source_id: str) -> str:
        """Return `name`, with a prefix of `source_id` appended if it is in use."""
        if name in self._used_names:
            name = f"{name}-{source_id[:6]}"
        self._used_names.add(name)
        return name


def assign_procedures(
    procedures: Mapping[str, CompiledProcedure], names: NameAllocator, use_counts: Mapping[str, int]
) -> dict[str, Assignment]:
    """Return the assignment of each of `procedures`, by cluster id. Model-written ones precede, then by rank."""
    offered: list[CompiledProcedure] = []
    offered_by_label: dict[object, list[CompiledProcedure]] = defaultdict(list)
    assignments = {}
    for cluster_id, procedure in sorted(procedures.items(), key=lambda item: (not item[1].is_written, item[1].rank)):
        default_commands = procedure.commands.default_commands
        overlapping = offered_by_label[default_commands[0][:1]] if default_commands else offered
        if procedure.skill_name:
            assignments[cluster_id] = Assignment(procedure.skill_name)
        elif title := next((other.title for other in overlapping if other.includes(procedure)), None):
            assignments[cluster_id] = Assignment(procedure.proposed_name, duplicate_of=title)
            continue
        else:
            name = names.allocate_name(procedure.proposed_name, cluster_id)
            assignments[cluster_id] = Assignment(name, select_covering_skill(procedure.episode_counts, use_counts))
        offered.append(procedure)
        for label in {command[:1] for command in procedure.commands.all_commands}:
            offered_by_label[label].append(procedure)
    return assignments
