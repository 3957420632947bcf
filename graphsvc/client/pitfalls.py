"""Client operations on pitfalls, the causes of recurring failures."""

from datetime import datetime
from typing import TypedDict

from graphsvc.client.connection import Connection, Document


class SourceQuote(TypedDict):
    command: str
    corrected: str | None


class PitfallSource(TypedDict):
    file: str
    sessions: int
    quotes: list[SourceQuote]


class Pitfall(TypedDict):
    id: str
    subject: str
    category: str
    cause: str
    error: str
    fix: str | None
    withheldFix: str | None
    status: str
    reach: str
    projects: list[str]
    failures: int
    successes: int
    sessions: int
    callsLost: int
    minutesLost: float
    tokensLost: float
    dollarsLost: float | None
    sources: list[PitfallSource]
    firstSeen: str | None
    lastSeen: str | None


class BacktestCounts(TypedDict):
    repeated: int
    caught: int
    falseWarnings: int
    minutesLost: float
    tokensLost: float
    minutesCaught: float
    tokensCaught: float
    recurrences: int
    briefed: int


class PitfallBacktest(TypedDict):
    id: str
    subject: str
    tally: BacktestCounts


class Backtest(TypedDict):
    sessions: int
    commands: int
    total: BacktestCounts
    pitfalls: list[PitfallBacktest]


_PITFALL_FIELDS = """
fragment PitfallFields on Pitfall {
  id subject category cause error fix withheldFix status reach projects failures successes sessions
  callsLost minutesLost tokensLost dollarsLost firstSeen lastSeen
  sources { file sessions quotes { command corrected } }
}"""

PITFALLS = Document[list[Pitfall]](
    """
query(
  $project: String, $since: DateTime, $until: DateTime, $status: PitfallStatus, $first: Int,
  $order: PitfallOrder! = SESSIONS
) {
  pitfalls(project: $project, since: $since, until: $until, status: $status, first: $first, order: $order) {
    ...PitfallFields
  }
}""",
    _PITFALL_FIELDS,
)

MUTE_PITFALL = Document[Pitfall](
    """
mutation($id: ID!, $muted: Boolean!, $reason: String, $by: String) {
  mutePitfall(id: $id, muted: $muted, reason: $reason, by: $by) { ...PitfallFields }
}""",
    _PITFALL_FIELDS,
)

BACKTEST = Document[Backtest]("""
query($project: String) {
  backtest(project: $project) { sessions commands total { ...Counts } pitfalls { id subject tally { ...Counts } } }
}
fragment Counts on Tally {
  repeated caught falseWarnings minutesLost tokensLost minutesCaught tokensCaught recurrences briefed
}""")


class PitfallOperations(Connection):
    def pitfalls(
        self,
        *,
        project: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        status: str | None = None,
        first: int | None = None,
        order: str = "SESSIONS",
    ) -> list[Pitfall]:
        """Return pitfalls in descending `order`, which is `SESSIONS` or `COST`.

        Their figures count only the failures in `project`, from `since` and before `until`.
        """
        return self._query_field(
            PITFALLS,
            project=project,
            since=since.isoformat() if since else None,
            until=until.isoformat() if until else None,
            status=status,
            first=first,
            order=order,
        )

    def mute_pitfall(
        self, pitfall_id: str, *, muted: bool = True, reason: str | None = None, by: str | None = None
    ) -> Pitfall:
        """Disable the warnings of a pitfall, or enable them again with `muted=False`."""
        return self._query_field(MUTE_PITFALL, id=pitfall_id, muted=muted, reason=reason, by=by)

    def backtest(self, *, project: str | None = None) -> Backtest:
        """Replay the history in time order, and count the failures that warnings would have predicted."""
        return self._query_field(BACKTEST, project=project)
