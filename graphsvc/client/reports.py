"""Client operations for usage totals and the report of a period."""

from datetime import datetime
from typing import TypedDict

from graphsvc.client.connection import Connection, Document


class UsageTotal(TypedDict):
    inputTokens: float
    outputTokens: float
    cacheReadTokens: float
    cacheWriteTokens: float
    dollars: float | None
    tokensWithoutDetail: float
    unpricedShare: float
    requests: int
    sessions: int
    sessionsWithoutDetail: int
    lastSeen: str | None


class UsageGroup(UsageTotal):
    key: str | None


class Usage(UsageTotal):
    byDay: list[UsageGroup]
    byWeek: list[UsageGroup]
    byMonth: list[UsageGroup]
    byProject: list[UsageGroup]
    byModel: list[UsageGroup]
    byAgent: list[UsageGroup]
    byAuthor: list[UsageGroup]


class ReportedProcedure(TypedDict):
    id: str
    title: str
    sessionCount: int
    recurrence: int
    minutesSpent: float | None
    tokens: float
    dollars: float | None


class ReportedPitfall(TypedDict):
    id: str
    subject: str
    cause: str
    error: str
    fix: str | None
    sessions: int
    failures: int
    minutesLost: float
    tokensLost: float
    dollarsLost: float | None


class Compliance(TypedDict):
    obeyed: int
    occasions: int


class PendingRule(TypedDict):
    id: str
    text: str


class ReportedRule(PendingRule):
    obeyedBefore: Compliance | None
    obeyedAfter: Compliance | None


class RunMedians(TypedDict):
    runs: int
    seconds: float | None
    tokens: float | None


class ReportedSkill(TypedDict):
    id: str
    name: str
    before: RunMedians
    after: RunMedians


class SkillEffect(TypedDict):
    skill: ReportedSkill
    loads: int
    manualRuns: int


class PendingCandidate(TypedDict):
    id: str
    title: str


class ProposalReason(TypedDict):
    retire: bool
    reason: str


class PendingProposal(TypedDict):
    id: str
    name: str
    proposal: ProposalReason | None


class PendingReview(TypedDict):
    candidateCount: int
    ruleCount: int
    proposalCount: int
    candidates: list[PendingCandidate]
    rules: list[PendingRule]
    proposals: list[PendingProposal]


class Report(TypedDict):
    project: str | None
    since: str | None
    until: str | None
    usage: Usage
    previousUsage: UsageTotal | None
    costliestProcedures: list[ReportedProcedure]
    costliestPitfalls: list[ReportedPitfall]
    newSince: str | None
    newProcedures: list[ReportedProcedure]
    newPitfalls: list[ReportedPitfall]
    rules: list[ReportedRule]
    skills: list[SkillEffect]
    pending: PendingReview


_USAGE_FRAGMENTS = """
fragment Total on Usage {
  inputTokens outputTokens cacheReadTokens cacheWriteTokens dollars tokensWithoutDetail unpricedShare requests
  sessions sessionsWithoutDetail lastSeen
}
fragment Groups on Usage {
  ...Total
  byDay: groups(by: DAY) { key ...Total }
  byWeek: groups(by: WEEK) { key ...Total }
  byMonth: groups(by: MONTH) { key ...Total }
  byProject: groups(by: PROJECT) { key ...Total }
  byModel: groups(by: MODEL) { key ...Total }
  byAgent: groups(by: AGENT) { key ...Total }
  byAuthor: groups(by: AUTHOR) { key ...Total }
}"""

USAGE = Document[Usage](
    """
query($project: String, $since: DateTime, $until: DateTime, $timeZone: String) {
  usage(project: $project, since: $since, until: $until, timeZone: $timeZone) { ...Groups }
}""",
    _USAGE_FRAGMENTS,
)

REPORT = Document[Report](
    """
query($project: String, $since: DateTime, $until: DateTime, $timeZone: String, $first: Int) {
  report(project: $project, since: $since, until: $until, timeZone: $timeZone, first: $first) {
    project since until usage { ...Groups } previousUsage { ...Total }
    costliestProcedures { ...Procedure } costliestPitfalls { ...Pitfall }
    newSince newProcedures { ...Procedure } newPitfalls { ...Pitfall }
    rules { id text obeyedBefore { obeyed occasions } obeyedAfter { obeyed occasions } }
    skills { skill { id name before { runs seconds tokens } after { runs seconds tokens } } loads manualRuns }
    pending {
      candidateCount ruleCount proposalCount
      candidates { id title } rules { id text } proposals { id name proposal { retire reason } }
    }
  }
}
fragment Procedure on Cluster { id title sessionCount recurrence minutesSpent tokens dollars }
fragment Pitfall on Pitfall { id subject cause error fix sessions failures minutesLost tokensLost dollarsLost }""",
    _USAGE_FRAGMENTS,
)


class ReportOperations(Connection):
    def usage(
        self,
        *,
        project: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        time_zone: str | None = None,
    ) -> Usage:
        """Return tokens and dollars, in total and by each dimension. Days are in `time_zone`, by default UTC."""
        return self._query_field(USAGE, **_build_variables(project, since, until, time_zone))

    def report(
        self,
        *,
        project: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        time_zone: str | None = None,
        first: int | None = None,
    ) -> Report:
        """Return the summary of a period, with at most `first` rows in each list."""
        return self._query_field(REPORT, first=first, **_build_variables(project, since, until, time_zone))


def _build_variables(
    project: str | None, since: datetime | None, until: datetime | None, time_zone: str | None
) -> dict[str, str | None]:
    return {
        "project": project,
        "since": since.isoformat() if since else None,
        "until": until.isoformat() if until else None,
        "timeZone": time_zone,
    }
