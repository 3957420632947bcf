"""Client operations that report the state of the service and of the token's tenant."""

from typing import NotRequired, TypedDict, cast

from graphsvc.client.connection import Connection, Document


class Health(TypedDict):
    status: str
    version: str
    pid: int
    down: NotRequired[list[str]]
    """The supervised processes that are not running, such as `watcher`. Release 0.1.0 does not send it."""


class NodeCounts(TypedDict):
    projects: int
    sessions: int
    turns: int
    episodes: int
    traces: int
    clusters: int
    entities: int
    pitfalls: int


class ModelUsage(TypedDict):
    cheap: str | None
    strong: str | None
    calls: int
    tokens: int
    dailyTokens: int
    lastFailure: str | None


class Progress(TypedDict):
    waitingSessions: int
    analyzedSessions: int


class TenantName(TypedDict):
    tenant: str


class Status(TenantName):
    role: str
    counts: NodeCounts
    progress: Progress
    models: ModelUsage | None


TENANT = Document[TenantName]("{ status { tenant } }")

STATUS = Document[Status]("""
{ status {
  tenant role counts { projects sessions turns episodes traces clusters entities pitfalls }
  progress { waitingSessions analyzedSessions }
  models { cheap strong calls tokens dailyTokens lastFailure }
} }""")


class StatusOperations(Connection):
    def health(self) -> Health:
        return cast(Health, self._transport.request("/health"))

    def tenant(self) -> str:
        """Return the name of the token's tenant."""
        return self._query_field(TENANT)["tenant"]

    def status(self) -> Status:
        return self._query_field(STATUS)
