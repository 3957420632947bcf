"""What the catalog reads from the other features. Every result has a bounded size, or one item for each cluster."""

from collections.abc import Collection, Mapping, Sequence
from typing import Protocol

from graphsvc.domain.entities import EntityAccess
from graphsvc.domain.statements import Statement
from graphsvc.entities.models import BlastRadius
from graphsvc.pitfalls.models import Pitfall
from graphsvc.recurrence.models import Cluster, ClusterDefinition
from graphsvc.skills.evidence import ClusterRun
from graphsvc.skills.models import SkillOutcome
from graphsvc.skills.usage import SkillUse


class CatalogSources(Protocol):
    def list_statements[S: Statement](self, statement_type: type[S]) -> Sequence[S]: ...

    def list_reported_outcomes(self, skill_id: str) -> Sequence[SkillOutcome]: ...

    def list_definitions(self) -> Sequence[ClusterDefinition]: ...

    def load_clusters(self, ids: Collection[str], success_count: int) -> Mapping[str, Cluster]:
        """Return those of `ids` that exist, with their newest runs up to `success_count` successes as traces."""

    def list_episode_runs(self, episode_ids: Collection[str]) -> Sequence[ClusterRun]:
        """Return the runs of every cluster in these episodes."""

    def list_cluster_runs(self, cluster_id: str, since: float | None, until: float | None) -> Sequence[ClusterRun]:
        """Return the newest `MAX_OUTCOMES` runs that started in the half-open interval."""

    def list_active_pitfalls(self, projects: Collection[str]) -> Sequence[Pitfall]: ...

    def find_blast_radii(self, accesses: Collection[tuple[EntityAccess, str]]) -> Sequence[BlastRadius]:
        """Each access comes with its project."""

    def list_uses(self, name: str) -> Sequence[SkillUse]:
        """Return the latest `MAX_OUTCOMES` uses of the skill or command `name`."""

    def get_use_counts(self, names: Collection[str]) -> Mapping[str, int]: ...
