"""Reads from the derived nodes what `forget` needs in order to decide its scope."""

from collections import defaultdict
from itertools import batched

from msgspec import Struct

from graphsvc.domain.projects import Project
from graphsvc.mining.episode_repository import EpisodeRepository
from graphsvc.recurrence.episode_features import get_masked_request
from graphsvc.recurrence.models import ClusterDefinition, RequestEmbedding
from graphsvc.recurrence.repository import RecurrenceRepository
from graphsvc.storage.database import Database
from graphsvc.storage.project_repository import list_projects

SESSIONS_PER_READ = 50


class SessionAssignment(Struct, frozen=True):
    session_id: str
    root_id: str
    project: str
    episode_ids: list[str] = []


class ErasureSources(Struct, frozen=True):
    projects: list[Project]
    assignments: list[SessionAssignment]
    clusters: list[ClusterDefinition]
    episode_ids_by_cluster: dict[str, set[str]]
    root_ids_by_request: dict[str, set[str]]
    """By the id under which the request's embedding is stored."""


class ErasureRepository:
    def __init__(self, database: Database, tenant: str) -> None:
        self._database, self._tenant = database, tenant

    def load_sources(self) -> ErasureSources:
        """Episodes are decoded only if the tenant has embeddings."""
        database, tenant = self._database, self._tenant
        assignments = [SessionAssignment(**row) for row in database.read("erasure/list_assignments", tenant=tenant)]
        recurrence = RecurrenceRepository(database, tenant)
        clusters = recurrence.list_definitions()
        evidence = recurrence.iterate_evidence([cluster.id for cluster in clusters])
        return ErasureSources(
            list_projects(database.read, tenant),
            assignments,
            clusters,
            {cluster.id: set(cluster.episode_ids) for cluster in evidence},
            self._list_request_roots(assignments) if self._has_embeddings() else {},
        )

    def _has_embeddings(self) -> bool:
        tag = RequestEmbedding.__struct_config__.tag
        return bool(self._database.read("erasure/has_statements", tenant=self._tenant, type=tag)[0]["found"])

    def _list_request_roots(self, assignments: list[SessionAssignment]) -> dict[str, set[str]]:
        repository, root_ids = EpisodeRepository(self._database, self._tenant), defaultdict(set)
        for batch in batched(assignments, SESSIONS_PER_READ, strict=False):
            for episode in repository.load_episodes(key for session in batch for key in session.episode_ids).values():
                root_ids[get_masked_request(episode)[1]].add(episode.root_id)
        return root_ids
