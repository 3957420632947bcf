"""Chooses the clusters that get a SKILL job: the most valuable of each project, and one for each procedure."""

import math
from collections import Counter
from collections.abc import Iterable

from msgspec import Struct

from graphsvc.recurrence.action_classes import is_general_purpose, is_version_control
from graphsvc.recurrence.traces import EDIT_FILES_ACTION
from graphsvc.skills.compiler.project_settings import is_standard_action

MAX_PROCEDURES_PER_PROJECT = 9
"""Answered ones count, so a cluster gets a job later only if it becomes one of the most valuable."""
MIN_SHARED_ACTION_SHARE = 0.6


class ClusterSummary(Struct, frozen=True):
    id: str
    project: str
    """The project in which most of its sessions ran."""
    actions: tuple[str, ...]
    optional: tuple[bool, ...]
    session_count: int
    is_settled: bool = False
    """Whether it has an answered job, a model-written candidate, a decision, or a skill that covers it."""
    written_actions: frozenset[str] = frozenset()
    """The actions of its model-written skill, which can include commands around the procedure."""

    @property
    def key_actions(self) -> set[str]:
        """The required actions that tell this procedure from others, or all such actions if none is required."""
        actions = self.specific_actions
        required = {action for action, optional in zip(self.actions, self.optional, strict=True) if not optional}
        return actions & required or actions

    @property
    def specific_actions(self) -> set[str]:
        return {
            action
            for action in self.actions
            if not (is_version_control(action) or is_general_purpose(action) or action == EDIT_FILES_ACTION)
        }

    @property
    def score(self) -> float:
        """It grows with the sessions and with the steps. An action that any agent knows counts half."""
        weight = sum(0.5 if is_standard_action(action) else 1 for action in self.specific_actions)
        return math.log2(self.session_count) * math.sqrt(min(weight, 6))


def select_clusters(clusters: Iterable[ClusterSummary]) -> list[ClusterSummary]:
    """Return those of `clusters` that wait for a job, most valuable first."""
    ranked = sorted((item for item in clusters if item.specific_actions), key=lambda item: (-item.score, item.id))
    procedures = [cluster for cluster in ranked if cluster.is_settled]
    counts: Counter[str] = Counter()
    selected = []
    for cluster in ranked:
        if cluster.is_settled:
            counts[cluster.project] += 1
        elif counts[cluster.project] < MAX_PROCEDURES_PER_PROJECT and not any(
            _is_same_procedure(cluster, other) for other in procedures
        ):
            counts[cluster.project] += 1
            procedures.append(cluster)
            selected.append(cluster)
    return selected


def _is_same_procedure(cluster: ClusterSummary, other: ClusterSummary) -> bool:
    shared_count = len(cluster.key_actions & (other.specific_actions | other.written_actions))
    return cluster.project == other.project and shared_count >= MIN_SHARED_ACTION_SHARE * len(cluster.key_actions)
