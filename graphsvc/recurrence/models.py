"""The values of the recurrence map: traces, clusters, and the records that the repository reads from the graph."""

import math
from collections.abc import Iterable, Sequence
from datetime import datetime
from enum import StrEnum

from msgspec import Struct

from graphsvc.domain.episodes import Episode, Verdict, count_root_sessions
from graphsvc.domain.history_filter import HistoryFilter
from graphsvc.domain.ids import compute_content_id
from graphsvc.domain.ranking import format_rank_key
from graphsvc.domain.sessions import Speaker
from graphsvc.domain.steps import Step
from graphsvc.recurrence.action_classes import is_version_control

MIN_SESSIONS = 2
"""The number of root sessions in which something must occur to count as recurring."""
EDIT_ACTION_PREFIX = "edit "
"""The prefix of the action of a task step that changes files."""
WEEK_SECONDS = 7 * 86_400
_FIRST_MONDAY_TIMESTAMP = 4 * 86_400
_SORT_VALUE_WIDTH = 15


class ClusterKind(StrEnum):
    """A task is a whole request. A routine is a sequence of steps inside larger work."""

    TASK = "task"
    ROUTINE = "routine"


class Trace(Struct, frozen=True, eq=False, weakref=True):
    """One run of a procedure. It covers `episode.steps[start:stop]`; `steps` are those that belong to the procedure."""

    kind: ClusterKind
    episode: Episode
    start: int
    stop: int
    steps: tuple[Step, ...]
    verdict: Verdict

    @property
    def span(self) -> tuple[Step, ...]:
        """Every step from `start` to `stop`, including those that are not in `steps`."""
        return self.episode.steps[self.start : self.stop]

    @property
    def started_at(self) -> float | None:
        return (self.steps[0].started_at if self.steps else None) or self.episode.started_at


def is_recurring(traces: Iterable[Trace]) -> bool:
    return count_root_sessions(trace.episode for trace in traces) >= MIN_SESSIONS


class ClusterStep(Struct, frozen=True):
    action: str
    optional: bool


class RunMeasurement(Struct, frozen=True, array_like=True, gc=False):
    """All that one trace contributes to its cluster's statistics. It is stored, so that a filter can sum a subset."""

    cluster_id: str
    session_id: str
    project: str
    started_at: float | None
    verdict: Verdict
    seconds: float | None
    tokens: int
    dollars: float
    unpriced_tokens: int
    avoidable_seconds: float
    avoidable_calls: int
    avoidable_tokens: int


class ClusterStatistics(Struct, frozen=True):
    """Totals over all the runs of a cluster. Minutes and timestamps are None if the logs have no timestamps."""

    session_count: int
    """The number of root sessions."""
    run_count: int
    success_count: int
    failure_count: int
    minutes_spent: float | None
    avoidable_minutes: float | None
    avoidable_calls: int
    avoidable_tokens: int
    tokens: int
    dollars: float
    unpriced_tokens: int
    first_seen: float | None
    last_seen: float | None
    runs_by_week: tuple[tuple[int, int], ...]
    """Pairs of a week number (see `get_week_number`) and a run count."""
    sessions_by_project: tuple[tuple[str, int], ...]
    """Pairs of a project name and a root session count, most sessions first."""

    @property
    def success_ratio(self) -> float | None:
        """The ratio among the runs whose verdict is known, or None if there is no such run."""
        known_count = self.success_count + self.failure_count
        return self.success_count / known_count if known_count else None


class ClusterOrder(StrEnum):
    """The sort keys of the map, all descending. A cluster's stored `sort_keys` are in the order of these members."""

    SESSIONS = "sessions"
    RUNS = "recurrence"
    TIME_SPENT = "minutes_spent"
    TIME_SAVED = "saves_minutes"
    LAST_SEEN = "last_seen"
    GENERIC_LAST = "generic_last"
    COST = "dollars"


def compute_rank(cluster_id: str, statistics: ClusterStatistics) -> str:
    """Return a key that sorts most sessions first, then most avoidable time, then most avoidable calls."""
    avoidable_seconds = round(60 * (statistics.avoidable_minutes or 0))
    return format_rank_key((statistics.session_count, avoidable_seconds, statistics.avoidable_calls), cluster_id)


def compute_sort_key(order: ClusterOrder, cluster_id: str, statistics: ClusterStatistics, *, generic: bool) -> str:
    """Return a key that ascends in `order`. Ties go by `compute_rank`."""
    rank = compute_rank(cluster_id, statistics)
    if order is ClusterOrder.SESSIONS:
        return rank
    value = {
        ClusterOrder.RUNS: statistics.run_count,
        ClusterOrder.TIME_SPENT: statistics.minutes_spent,
        ClusterOrder.TIME_SAVED: statistics.avoidable_minutes,
        ClusterOrder.LAST_SEEN: statistics.last_seen,
        ClusterOrder.GENERIC_LAST: not generic,
        ClusterOrder.COST: 100 * statistics.dollars,
    }[order]
    scores = [0 if value is None else round(1000 * value) + 1]
    if order is ClusterOrder.COST:
        # Tokens order the clusters whose price is unknown.
        scores.append(statistics.tokens)
    return format_rank_key(scores, rank, [_SORT_VALUE_WIDTH] * len(scores))


class ClusterDefinition(Struct, frozen=True, kw_only=True):
    """What a cluster is, without its runs and figures."""

    id: str
    kind: ClusterKind
    title: str
    steps: tuple[ClusterStep, ...]
    request_terms: tuple[str, ...] = ()
    """For a task, the word stems that occur in more than half of its requests."""
    same_as: str | None = None
    """The id of the cluster that the map shows instead of this one."""
    owned_actions: frozenset[str] = frozenset()
    """For a routine, the actions that were assigned to it, as opposed to those shared from another routine."""
    timed_actions: frozenset[str] = frozenset()
    """Deliberation is avoidable only from the first step with one of these actions to the last. Empty for all steps."""

    @property
    def definition(self) -> ClusterDefinition:
        """A copy without the fields of a subclass."""
        return ClusterDefinition(**{name: getattr(self, name) for name in ClusterDefinition.__struct_fields__})

    @property
    def required_actions(self) -> list[str]:
        return get_required_actions(self.steps)

    @property
    def generic(self) -> bool:
        """Whether it is plain version control, which any team does alike. A routine's shared actions are ignored."""
        actions = self.owned_actions or [step.action for step in self.steps]
        return bool(actions) and all(map(is_version_control, actions))


class Cluster(ClusterDefinition, frozen=True, eq=False, kw_only=True):
    """Traces that are the same procedure: one row of the recurrence map."""

    traces: tuple[Trace, ...]
    """Its newest runs. `statistics` covers all of them."""
    statistics: ClusterStatistics

    @property
    def rank(self) -> str:
        return compute_rank(self.id, self.statistics)


def get_non_optional_actions(steps: Sequence[ClusterStep]) -> set[str]:
    return {step.action for step in steps if not step.optional}


def get_required_actions(steps: Sequence[ClusterStep]) -> list[str]:
    """Return the sorted actions that identify a procedure: the non-optional ones, or all if every step is optional."""
    return sorted(get_non_optional_actions(steps) or [step.action for step in steps])


def get_week_number(timestamp: float) -> int:
    """Return the number of whole weeks from Monday 1970-01-05 00:00 UTC to `timestamp`."""
    return int((timestamp - _FIRST_MONDAY_TIMESTAMP) // WEEK_SECONDS)


def get_week_start(week_number: int) -> int:
    """Return the timestamp of Monday 00:00 UTC in the week `week_number`."""
    return week_number * WEEK_SECONDS + _FIRST_MONDAY_TIMESTAMP


class RequestEmbedding(Struct, frozen=True, tag="meaning"):
    """A stored statement: the output of the sentence embedding model for one masked request."""

    wording_id: str
    """The id that `episode_features.get_masked_request` returns."""
    code: tuple[int, ...]
    """The embedding in sparse form. Similar requests have many of these numbers in common."""

    @property
    def id(self) -> str:
        return compute_content_id("meaning", self.wording_id)

    @property
    def summary(self) -> str:
        return "meaning of a request"


class IrrelevantStep(Struct, frozen=True):
    """A step that a language model labelled as unrelated to its episode's request."""

    episode_id: str
    call: int
    """The step's `call_index`."""
    text: str


class SessionAnnotation(Struct, frozen=True, tag="session_reading"):
    """A stored statement: the steps of one session that a language model labelled as irrelevant."""

    session_id: str
    evidence_id: str
    detours: tuple[IrrelevantStep, ...]

    @property
    def id(self) -> str:
        return compute_content_id("session_reading", self.session_id)

    @property
    def summary(self) -> str:
        return f"{len(self.detours)} detours in a session"


class MapFilter(Struct, frozen=True):
    """`history` restricts each row's runs. The other fields only select rows, and None matches every row."""

    history: HistoryFilter = HistoryFilter()
    kind: ClusterKind | None = None
    search: str | None = None
    """Words that must each occur in the title or in an action."""
    min_sessions: int | None = None
    min_first_seen: datetime | None = None
    """It applies only if `history` is empty."""

    @property
    def words(self) -> list[str]:
        return (self.search or "").lower().split()

    @property
    def includes_duplicates(self) -> bool:
        """Whether a cluster that has `same_as` is listed too."""
        return bool(self.kind or self.words)


# The fields of the records below have the names of the node properties in docs/reference/graph.md.


class ClusterRecord(Struct, frozen=True):
    """A stored cluster, with its figures over the runs in `history_filter`."""

    id: str
    kind: ClusterKind
    title: str
    rank: str
    actions: list[str]
    optional: list[bool]
    """Parallel to `actions`."""
    sessions: int
    recurrence: int
    successes: int
    failures: int
    avoidable_calls: int
    avoidable_tokens: int
    tokens: int
    weeks: list[int]
    weekly_runs: list[int]
    """Parallel to `weeks`, which has only the weeks with a run."""
    success_ratio: float | None = None
    minutes_spent: float | None = None
    saves_minutes: float | None = None
    first_seen: datetime | None = None
    last_seen: datetime | None = None
    same_as: str | None = None
    refusal: str | None = None
    """Why the cluster is not a skill candidate."""
    generic: bool = False
    dollars: float = 0.0
    unpriced_tokens: int = 0
    sort_key: str = ""
    """From `compute_sort_key`, in the order that was requested. Empty for a lookup by id."""
    history_filter: HistoryFilter = HistoryFilter()
    statistics: ClusterStatistics | None = None
    """None if `history_filter` is empty. The stored projects are then read only on request."""

    @property
    def projects(self) -> list[ClusterProjectRecord] | None:
        """None if `history_filter` is empty."""
        statistics = self.statistics
        return [ClusterProjectRecord(*pair) for pair in statistics.sessions_by_project] if statistics else None

    @property
    def steps(self) -> list[ClusterStep]:
        return list(map(ClusterStep, self.actions, self.optional, strict=True))

    def get_weekly_trend(self, latest_timestamp: float, week_count: int) -> dict[int, int]:
        """Return the run count by week number, oldest first, up to `latest_timestamp` or the end of the period."""
        if (until := self.history_filter.until) is not None:
            latest_timestamp = min(latest_timestamp, max(math.ceil(until) - 1, 0))
        last_week = get_week_number(latest_timestamp)
        runs_by_week = dict(zip(self.weeks, self.weekly_runs, strict=True))
        return {week: runs_by_week.get(week, 0) for week in range(last_week + 1 - week_count, last_week + 1)}


class ClusterProjectRecord(Struct, frozen=True):
    """A project in which a cluster recurs, with the number of its root sessions that ran the procedure."""

    name: str
    sessions: int


class TraceRecord(Struct, frozen=True):
    id: str
    episode_id: str
    actions: list[str]
    commands: list[str]
    verdict: Verdict
    tokens: int
    dollars: float = 0.0
    unpriced_tokens: int = 0
    seconds: float | None = None
    started_at: datetime | None = None
    failed_commands: tuple[int, ...] = ()
    """Indexes into `commands`."""
    first_call: int = 0
    """The index, in the episode, of the call that ran the first command."""


class TraceReference(Struct, frozen=True):
    """What `traces.build_trace` needs to restore a stored trace."""

    session_id: str
    episode_id: str
    step_indexes: tuple[int, ...]
    verdict: Verdict


class ProjectRecord(Struct, frozen=True):
    name: str
    sessions: int
    aliases: list[str]


class SessionRecord(Struct, frozen=True):
    id: str
    root_id: str
    agent: str
    project: ProjectRecord
    author: str | None = None
    branch: str | None = None
    started_at: datetime | None = None


class EpisodeRecord(Struct, frozen=True):
    id: str
    name: str
    request: str
    verdict: Verdict
    actions: list[str]
    failed_actions: list[str]
    tokens: int
    session: SessionRecord
    started_at: datetime | None = None


class TurnRecord(Struct, frozen=True):
    id: str
    prompt: str
    speaker: Speaker
    reply: str
    started_at: datetime | None = None
