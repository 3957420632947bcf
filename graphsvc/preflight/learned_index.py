"""The part of a pre-flight snapshot that is learned from the history, and is updated by its changes alone."""

from collections.abc import Collection, Iterable, Mapping
from copy import copy

from graphsvc.domain.projects import Prerequisite
from graphsvc.pitfalls.briefing import BriefingIndex
from graphsvc.pitfalls.index import PitfallIndex
from graphsvc.pitfalls.models import Pitfall
from graphsvc.pitfalls.prerequisites import ProjectAction


class LearnedIndex:
    """One tenant's pitfalls and prerequisites. It is never modified: its methods return copies."""

    def __init__(self) -> None:
        self.version = 0
        """The tenant's `index_version` up to which changes have been applied."""
        self.pitfalls: dict[str, Pitfall] = {}
        self.prerequisites: dict[ProjectAction, Prerequisite] = {}
        self.pitfall_index, self.briefing_index = PitfallIndex(), BriefingIndex()

    def apply_changes(
        self, pitfalls: Iterable[Pitfall], prerequisites: Mapping[ProjectAction, Prerequisite], version: int = 0
    ) -> LearnedIndex:
        """Add `pitfalls` and `prerequisites`, in place of any with the same keys."""
        added = {pitfall.id: pitfall for pitfall in pitfalls}
        index = self._replace_pitfalls(added.keys() & self.pitfalls.keys(), added)
        index.version = version
        if prerequisites:
            index.prerequisites = {**self.prerequisites, **prerequisites}
        return index

    def retain_keys(
        self, pitfall_ids: Collection[str] | None, prerequisite_keys: Collection[ProjectAction] | None
    ) -> LearnedIndex:
        """Remove what has none of these keys. None removes nothing of its kind."""
        index = self._replace_pitfalls(() if pitfall_ids is None else self.pitfalls.keys() - pitfall_ids, {})
        if prerequisite_keys is not None:
            index.prerequisites = {
                key: self.prerequisites[key] for key in self.prerequisites.keys() & prerequisite_keys
            }
        return index

    def set_time(self, now: float) -> LearnedIndex:
        """`now` is the time from which briefings measure the age of failures."""
        index = copy(self)
        index.briefing_index = self.briefing_index.replace_time(now)
        return index

    def _replace_pitfalls(self, removed_ids: Collection[str], added: Mapping[str, Pitfall]) -> LearnedIndex:
        index = copy(self)
        if removed_ids or added:
            index.pitfalls = self.pitfalls.copy()
            removed = list(map(index.pitfalls.pop, removed_ids))
            index.pitfalls |= added
            index.pitfall_index = self.pitfall_index.replace_pitfalls(removed, added.values())
            index.briefing_index = self.briefing_index.replace_pitfalls(removed, added.values())
        return index
