"""Client operations that search the history, list sessions and read their timelines."""

from datetime import datetime
from typing import TypedDict

from graphsvc.client.connection import Connection, Document
from graphsvc.client.projects import ProjectName
from graphsvc.domain.errors import NotFoundError


class Recovery(TypedDict):
    anchor: str
    command: str
    isUnchanged: bool
    removedWords: list[str]
    addedWords: list[str]
    prerequisite: str | None
    editedPaths: list[str]
    needsReview: bool


class RecallMatch(TypedDict):
    source: str
    anchor: str
    snippet: str
    missingWords: list[str]
    command: str | None
    outcome: str | None
    recovery: Recovery | None


class HitSession(TypedDict):
    id: str
    agent: str
    author: str | None
    project: ProjectName


class HitCluster(TypedDict):
    id: str
    title: str


class HitPitfall(TypedDict):
    id: str
    subject: str
    fix: str | None


class HitSkill(TypedDict):
    name: str


class HitEntity(TypedDict):
    key: str
    name: str
    kind: str


class RecallHit(TypedDict):
    id: str
    request: str
    verdict: str
    startedAt: str | None
    session: HitSession
    match: RecallMatch | None
    clusters: list[HitCluster]
    pitfalls: list[HitPitfall]
    skills: list[HitSkill]
    entities: list[HitEntity]


class SessionUsage(TypedDict):
    dollars: float | None
    tokensWithoutDetail: float


class SessionSummary(HitSession):
    title: str
    startedAt: str | None
    branch: str | None
    model: str | None
    parentId: str | None
    isSubagent: bool
    turnCount: int
    episodeCount: int
    usage: SessionUsage


class SessionEdge(TypedDict):
    cursor: str
    node: SessionSummary


class SessionPage(TypedDict):
    edges: list[SessionEdge]


class TimelineCall(TypedDict):
    anchor: str
    text: str
    outcome: str
    exitCode: int | None
    error: str
    output: str
    feedback: str


class Subagent(TypedDict):
    id: str
    title: str


class TimelineTurn(TypedDict):
    anchor: str
    number: int
    prompt: str
    speaker: str
    reply: str
    interrupted: bool
    isCopy: bool
    startedAt: str | None
    episodeId: str | None
    verdict: str | None
    calls: list[TimelineCall]
    subagents: list[Subagent]


class Timeline(TypedDict):
    turns: list[TimelineTurn]
    nextAnchor: str | None


class SessionWithTimeline(SessionSummary):
    branches: list[SessionSummary]
    timeline: Timeline


_SUMMARY_FIELDS = """
fragment SummaryFields on SessionDetails {
  id agent author project { name } title startedAt branch model parentId isSubagent turnCount episodeCount
  usage { dollars tokensWithoutDetail }
}"""

RECALL = Document[list[RecallHit]]("""
query(
  $query: String!, $project: String, $cwd: String, $agent: String, $author: String, $since: DateTime,
  $until: DateTime, $first: Int
) {
  recall(
    query: $query, project: $project, cwd: $cwd, agent: $agent, author: $author, since: $since, until: $until,
    first: $first
  ) {
    id request verdict startedAt session { id agent author project { name } }
    match {
      source anchor snippet missingWords command outcome
      recovery { anchor command isUnchanged removedWords addedWords prerequisite editedPaths needsReview }
    }
    clusters { id title } pitfalls { id subject fix } skills { name } entities { key name kind }
  }
}""")

SESSIONS = Document[SessionPage](
    """
query(
  $project: String, $agent: String, $author: String, $since: DateTime, $until: DateTime, $entity: String,
  $first: Int, $after: String
) {
  sessions(
    project: $project, agent: $agent, author: $author, since: $since, until: $until, entity: $entity,
    first: $first, after: $after
  ) { edges { cursor node { ...SummaryFields } } }
}""",
    _SUMMARY_FIELDS,
)

SESSION = Document[SessionWithTimeline | None](
    """
query($id: String!, $first: Int, $start: String) {
  session(id: $id) {
    ...SummaryFields
    branches { ...SummaryFields }
    timeline(first: $first, start: $start) {
      nextAnchor
      turns {
        anchor number prompt speaker reply interrupted isCopy startedAt episodeId verdict
        calls { anchor text outcome exitCode error output feedback } subagents { id title }
      }
    }
  }
}""",
    _SUMMARY_FIELDS,
)


class SessionOperations(Connection):
    def recall(
        self,
        query: str,
        *,
        project: str | None = None,
        cwd: str | None = None,
        agent: str | None = None,
        author: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        first: int | None = None,
    ) -> list[RecallHit]:
        """Return the episodes that match `query`, which can be any text, best first."""
        period = _format_period(since, until)
        return self._query_field(
            RECALL, query=query, project=project, cwd=cwd, agent=agent, author=author, first=first, **period
        )

    def list_sessions(
        self,
        *,
        project: str | None = None,
        agent: str | None = None,
        author: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        entity: str | None = None,
        first: int | None = None,
        after: str | None = None,
    ) -> list[SessionEdge]:
        """Return a page of sessions, latest first. `after` takes the `cursor` of the previous page's last row."""
        period = _format_period(since, until)
        return self._query_field(
            SESSIONS, project=project, agent=agent, author=author, entity=entity, first=first, after=after, **period
        )["edges"]

    def get_session(
        self, session_id: str, *, first: int | None = None, start: str | None = None
    ) -> SessionWithTimeline:
        """Return the session with this id or id prefix, and `first` turns from the anchor or number `start`."""
        if session := self._query_field(SESSION, id=session_id, first=first, start=start):
            return session
        raise NotFoundError(f"No session's id starts with {session_id!r}. `graphsvc sessions` lists them.")


def _format_period(since: datetime | None, until: datetime | None) -> dict[str, str | None]:
    return {"since": since.isoformat() if since else None, "until": until.isoformat() if until else None}
