"""Reads the clusters that can get a SKILL job, and a bounded sample of the runs of one."""

import msgspec
from msgspec.structs import asdict, replace

from graphsvc.distillation.skills.selection import ClusterSummary
from graphsvc.mining.episode_repository import EpisodeRepository
from graphsvc.mining.keyed_store import KeyedStore
from graphsvc.recurrence.models import MIN_SESSIONS, Cluster
from graphsvc.recurrence.repository import RecurrenceRepository
from graphsvc.recurrence.stored_state import CLUSTERS
from graphsvc.recurrence.traces import build_trace
from graphsvc.skills.written import WrittenSkill
from graphsvc.storage.conditional_writes import StatementReader
from graphsvc.storage.database import Database

MAX_CLUSTERS = 500
MAX_RUNS = 64


class ClusterRepository:
    def __init__(self, database: Database, tenant: str) -> None:
        self._database, self._tenant = database, tenant
        self._statements = StatementReader(database.read, tenant)

    def list_clusters(self, project: str | None) -> list[ClusterSummary]:
        """Return the first `MAX_CLUSTERS` of the map that succeeded in two root sessions of their main project."""
        rows = self._database.read(
            "distillation/list_skill_clusters",
            tenant=self._tenant,
            project=project,
            limit=MAX_CLUSTERS,
            max_runs=MAX_RUNS,
            min_sessions=MIN_SESSIONS,
        )
        skills = self._statements.read_by_type(WrittenSkill)
        actions = {skill.cluster_id: frozenset(skill.labels) for skill in skills}
        return [
            replace(cluster, written_actions=actions.get(cluster.id, frozenset()))
            for cluster in msgspec.convert(rows, list[ClusterSummary])
        ]

    def load_cluster(self, cluster_id: str) -> Cluster | None:
        """Return the cluster with its newest `MAX_RUNS` traces, oldest first."""
        if not (stored := KeyedStore(self._database, self._tenant).get(CLUSTERS, cluster_id)):
            return None
        references = RecurrenceRepository(self._database, self._tenant).get_newest_traces([cluster_id], MAX_RUNS)
        sample = references.get(cluster_id, [])[::-1]
        episodes = EpisodeRepository(self._database, self._tenant).load_episodes(item.episode_id for item in sample)
        traces = (
            build_trace(episodes[item.episode_id], item.step_indexes) for item in sample if item.episode_id in episodes
        )
        return Cluster(**asdict(stored.definition), traces=tuple(traces), statistics=stored.totals.compute_statistics())
