"""Client operations on the recurrence map: clusters (recurring procedures) and their traces (single runs)."""

from datetime import datetime
from typing import TypedDict

from graphsvc.client.connection import Connection, Document
from graphsvc.client.projects import ProjectName
from graphsvc.domain.errors import NotFoundError


class Week(TypedDict):
    start: str
    runs: int


class ClusterStep(TypedDict):
    action: str
    optional: bool


class Cluster(TypedDict):
    id: str
    kind: str
    title: str
    generic: bool
    steps: list[ClusterStep]
    sessionCount: int
    recurrence: int
    successRatio: float | None
    minutesSpent: float | None
    savesMinutesEstimate: float | None
    dollars: float | None
    projects: list[ProjectName]
    weeklyTrend: list[Week]
    firstSeen: str | None
    lastSeen: str | None


class ClusterEdge(TypedDict):
    node: Cluster


class ClusterPage(TypedDict):
    edges: list[ClusterEdge]


class Session(TypedDict):
    id: str
    agent: str
    project: ProjectName


class Episode(TypedDict):
    request: str
    session: Session


class Trace(TypedDict):
    id: str
    commands: list[str]
    verdict: str
    seconds: float | None
    startedAt: str | None
    episode: Episode | None


class ClusterWithTraces(Cluster):
    traces: list[Trace]


_CLUSTER_FIELDS = """
fragment ClusterFields on Cluster {
  id kind title generic steps { action optional } projects { name } weeklyTrend { start runs }
  sessionCount recurrence successRatio minutesSpent savesMinutesEstimate dollars firstSeen lastSeen
}"""

RECURRENCE_MAP = Document[ClusterPage](
    """
query(
  $project: String, $kind: ClusterKind, $since: DateTime, $until: DateTime, $search: String, $minSessions: Int,
  $order: ClusterOrder! = SESSIONS, $first: Int
) {
  recurrenceMap(
    project: $project, kind: $kind, since: $since, until: $until, search: $search, minSessions: $minSessions,
    order: $order, first: $first
  ) { edges { node { ...ClusterFields } } }
}""",
    _CLUSTER_FIELDS,
)

CLUSTER = Document[ClusterWithTraces | None](
    """
query($id: ID!, $project: String, $since: DateTime, $until: DateTime, $traces: Int) {
  cluster(id: $id, project: $project, since: $since, until: $until) {
    ...ClusterFields
    traces(first: $traces) {
      id commands verdict seconds startedAt
      episode { request session { id agent project { name } } }
    }
  }
}""",
    _CLUSTER_FIELDS,
)


class RecurrenceOperations(Connection):
    def recurrence_map(
        self,
        *,
        project: str | None = None,
        kind: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        search: str | None = None,
        min_sessions: int | None = None,
        order: str = "SESSIONS",
        first: int | None = None,
    ) -> list[Cluster]:
        """Return up to `first` clusters that match all the given filters, in `order`, a GraphQL `ClusterOrder`.

        Their figures count only the runs in `project`, from `since` and before `until`.
        """
        page = self._query_field(
            RECURRENCE_MAP,
            project=project,
            kind=kind,
            since=since.isoformat() if since else None,
            until=until.isoformat() if until else None,
            search=search,
            minSessions=min_sessions,
            order=order,
            first=first,
        )
        return [edge["node"] for edge in page["edges"]]

    def cluster(
        self,
        cluster_id: str,
        *,
        project: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        traces: int | None = None,
    ) -> ClusterWithTraces:
        """Return a cluster with its latest traces, at most `traces` of them, filtered as in `recurrence_map`."""
        cluster = self._query_field(
            CLUSTER,
            id=cluster_id,
            project=project,
            since=since.isoformat() if since else None,
            until=until.isoformat() if until else None,
            traces=traces,
        )
        if cluster is None:
            condition = " and two sessions in that project and period" if project or since or until else ""
            raise NotFoundError(
                f"No procedure has the id {cluster_id}{condition}. Ids can change as logs arrive: see the map."
            )
        return cluster
