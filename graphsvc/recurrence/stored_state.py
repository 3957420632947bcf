"""What consolidation keeps between runs, so that a new session joins the clusters without reading the history."""

from collections.abc import Iterable, Sequence

from msgspec import Struct

from graphsvc.mining.keyed_store import Table
from graphsvc.recurrence.computed_clusters import ComputedCluster
from graphsvc.recurrence.identity import ClusterEvidence
from graphsvc.recurrence.models import ClusterDefinition, ClusterKind, RunMeasurement
from graphsvc.recurrence.outlines import Run, SessionOutline
from graphsvc.recurrence.routines import RoutineRule
from graphsvc.recurrence.totals import RunTotals

MINER_NAME = "clusters"


class StoredCluster(Struct):
    """`ComputedCluster` describes `rules`, `initial_actions` and `job_id`."""

    definition: ClusterDefinition
    rules: tuple[RoutineRule, ...]
    initial_actions: frozenset[str]
    job_id: str | None
    defining_run_count: int
    """The number of runs from which `definition` was computed."""
    former_ids: tuple[str, ...]
    """The ids of the clusters that were merged into this one."""
    totals: RunTotals

    @classmethod
    def from_computed(cls, cluster: ComputedCluster, former_ids: tuple[str, ...] = ()) -> StoredCluster:
        """The result has no runs in its totals yet."""
        return cls(
            cluster.definition,
            cluster.rules,
            cluster.initial_actions,
            cluster.job_id,
            cluster.run_count,
            former_ids,
            RunTotals(),
        )


class SessionMembership(Struct, frozen=True, array_like=True):
    root_id: str
    """The key under which `RUNS` has the runs of the session."""
    task_ids: dict[str, str]
    """The id of the task cluster of each episode that has one."""


OUTLINES = Table("summaries/clusters", SessionOutline)
"""By session id."""
CLUSTERS = Table("clusters", StoredCluster, bucket_count=128)
"""By cluster id."""
EVIDENCE = Table("cluster evidence", ClusterEvidence, bucket_count=64, is_persistent=True)
"""By cluster id. It passes ids on when the nodes are gone, as after the store rewrite that `forget` starts."""
MEMBERSHIPS = Table("cluster memberships", SessionMembership, bucket_count=128)
"""By session id. A session with no run has no entry."""
RUNS = Table("cluster runs", list[RunMeasurement], bucket_count=256)
"""By root session id."""
ROUTINES_BY_ACTION = Table("routines by action", tuple[str, ...], bucket_count=64)
"""For each of `Clustering.settled_actions`, the ids of the routines that have it as a core action."""
TERM_COUNTS = Table("request term counts", int, bucket_count=128)
"""The counts above 1 in `Clustering.term_counts`."""
STEP_COUNTS = Table("clustered steps", int, bucket_count=1)
"""The number of steps in all, and of those added since the last global step."""
POSTINGS = Table("cluster postings", list[str], bucket_count=512)
"""For each key of `search_keys`, the ids of the newest sessions that have it, oldest first."""


def build_membership(runs: Sequence[tuple[ClusterDefinition, Run]]) -> SessionMembership | None:
    """`runs` are those of one session, each with its cluster."""
    task_ids = {run.episode.id: cluster.id for cluster, run in runs if cluster.kind is ClusterKind.TASK}
    return SessionMembership(runs[0][1].episode.root_id, task_ids) if runs else None


def index_core_actions(routine_ids: dict[str, tuple[str, ...]], clusters: Iterable[ComputedCluster]) -> None:
    """Add the routines among `clusters` to `routine_ids`, which has entries of `ROUTINES_BY_ACTION`."""
    for cluster in clusters:
        for rule in cluster.rules:
            for action in rule.procedure.owned_actions:
                routine_ids.setdefault(action, ())
            for action in rule.procedure.core_actions:
                routine_ids[action] = tuple(sorted({*routine_ids[action], cluster.id}))
