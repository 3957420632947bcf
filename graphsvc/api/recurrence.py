"""GraphQL types and queries for the recurrence map: clusters and their traces."""

from datetime import UTC, date, datetime
from typing import Annotated

import strawberry

from graphsvc.api.context import Info, run_in_thread, validate_page_size
from graphsvc.api.fields import First, Since, Until, describe_argument, describe_field, describe_resolver
from graphsvc.api.sessions import Episode
from graphsvc.domain.episodes import Verdict
from graphsvc.domain.history_filter import HistoryFilter, create_history_filter
from graphsvc.recurrence.models import (
    ClusterKind,
    ClusterOrder,
    ClusterRecord,
    MapFilter,
    TraceRecord,
    get_week_start,
)
from graphsvc.recurrence.service import encode_cursor

strawberry.enum(ClusterKind, description="A TASK is a whole request; a ROUTINE is a run of steps inside larger work.")
strawberry.enum(
    ClusterOrder,
    description="Highest or latest first, with ties by sessions. GENERIC_LAST is SESSIONS with the generic rows last.",
)

RunProject = Annotated[str | None, describe_argument("Count only the runs in this project.")]


@strawberry.type(description="One step of a procedure.")
class ClusterStep:
    action: str = describe_field("What is done, with no parameters: `git commit`, `calendar.create_event`.")
    optional: bool = describe_field("Whether many runs leave it out.")


@strawberry.type(description="A project that a procedure recurs in.")
class ClusterProject:
    name: str = describe_field("The project's name.")
    sessions: int = describe_field("How many of its root sessions ran the procedure.")


@strawberry.type(description="One week of a trend.")
class Week:
    start: date = describe_field("Its Monday, in UTC.")
    runs: int = describe_field("How many runs began in it.")


@strawberry.type(description="One run of a procedure.")
class Trace:
    id: strawberry.ID = describe_field("Follows from its cluster, its episode and its place there.")
    actions: list[str] = describe_field("Its steps, each once.")
    commands: list[str] = describe_field("The commands and calls as they were written, redacted and clipped.")
    failed_commands: list[int] = describe_field("The indexes of the items of `commands` that failed.")
    verdict: Verdict = describe_field("How it ended.")
    seconds: float | None = describe_field("Active time, without waits for a person. Null if the log has no times.")
    tokens: float = describe_field("Output, plus input that was not read from a cache.")
    dollars: float | None = describe_field("An estimate at list prices. Null if no request has a known price.")
    unpriced_tokens: float = describe_field("The part of `tokens` that `dollars` does not cover.")
    started_at: datetime | None = describe_field("Null if the log has no times.")
    episode_id: strawberry.Private[str]

    @describe_resolver("The request that it served.")
    async def episode(self, info: Info) -> Episode | None:
        record = await info.context.load_batched(
            info.context.tenant.recurrence.repository.get_episodes, self.episode_id
        )
        return Episode.from_model(record) if record else None

    @classmethod
    def from_model(cls, record: TraceRecord) -> "Trace":
        return cls(
            id=strawberry.ID(record.id),
            actions=record.actions,
            commands=record.commands,
            failed_commands=list(record.failed_commands),
            verdict=record.verdict,
            seconds=record.seconds,
            tokens=record.tokens,
            dollars=record.dollars or None,
            unpriced_tokens=record.unpriced_tokens,
            started_at=record.started_at,
            episode_id=record.episode_id,
        )


@strawberry.type(
    description="Traces that are the same procedure: one row of the recurrence map. "
    "Its figures, sessions and runs are those within the query's project and period."
)
class Cluster:
    id: strawberry.ID = describe_field("Stable as history arrives. The id of a merged cluster finds its successor.")
    kind: ClusterKind = describe_field("Whether it is a whole request or part of one.")
    title: str = describe_field("Taken from its runs.")
    session_count: int = describe_field("How many root sessions ran it; at least 2.")
    recurrence: int = describe_field("How many times it was run.")
    successes: int = describe_field("Runs that are seen to have worked.")
    failures: int = describe_field("Runs that are seen to have failed.")
    success_ratio: float | None = describe_field("Among the runs whose end is known; null if there is none.")
    minutes_spent: float | None = describe_field("Active time of all runs. Null if the logs have no times.")
    saves_minutes_estimate: float | None = describe_field(
        "The median time that a skill could remove from a run, times the runs that had any to remove."
    )
    avoidable_calls: int = describe_field("The tool calls that a skill could have removed, over all runs.")
    avoidable_tokens: float = describe_field("The tokens of those calls.")
    tokens: float = describe_field("Of all runs: output, plus input that was not read from a cache.")
    dollars: float | None = describe_field("An estimate at list prices. Null if no request has a known price.")
    unpriced_tokens: float = describe_field("The part of `tokens` that `dollars` does not cover.")
    generic: bool = describe_field("Whether it is plain version control, which any team does alike.")
    record: strawberry.Private[ClusterRecord]

    @describe_resolver("In the order that most runs follow.")
    def steps(self) -> list[ClusterStep]:
        return [ClusterStep(action=step.action, optional=step.optional) for step in self.record.steps]

    @describe_resolver("Why it is no candidate for a skill, if the gate refused it.")
    def refusal(self) -> str | None:
        return self.record.refusal

    @describe_resolver("When its first run began.")
    def first_seen(self) -> datetime | None:
        return self.record.first_seen

    @describe_resolver("When its latest run began.")
    def last_seen(self) -> datetime | None:
        return self.record.last_seen

    @describe_resolver("Oldest first, up to the tenant's latest session or `until`. Empty if the logs have no times.")
    def weekly_trend(self, info: Info, weeks: Annotated[int, describe_argument("How many weeks.")] = 12) -> list[Week]:
        if not self.record.weeks:
            return []
        trend = self.record.get_weekly_trend(
            info.context.tenant.snapshot.last_seen, validate_page_size(weeks, 12, "weeks")
        )
        return [
            Week(start=datetime.fromtimestamp(get_week_start(week), UTC).date(), runs=runs)
            for week, runs in trend.items()
        ]

    @describe_resolver(
        "The cluster that is the same procedure, and stands for this one unless the map is "
        "filtered by kind or searched."
    )
    async def same_as(self, info: Info) -> "Cluster | None":
        return await load_cluster(info, self.record.same_as, self.record.history_filter)

    @describe_resolver("The root sessions' ids, as their logs give them.")
    async def session_ids(self, info: Info) -> list[str]:
        get_session_ids = info.context.tenant.recurrence.repository.get_session_ids
        return await info.context.load_batched(get_session_ids, self.id, self.record.history_filter) or []

    @describe_resolver("Where it recurs, most sessions first.")
    async def projects(self, info: Info) -> list[ClusterProject]:
        get_projects = info.context.tenant.recurrence.repository.get_projects
        records = self.record.projects or await info.context.load_batched(get_projects, self.id)
        return [ClusterProject(name=record.name, sessions=record.sessions) for record in records or ()]

    @describe_resolver("Its runs, latest first.")
    async def traces(
        self, info: Info, first: Annotated[int | None, describe_argument("At most 1,000.")] = 20
    ) -> list[Trace]:
        repository = info.context.tenant.recurrence.repository
        records = await info.context.load_batched(
            repository.get_traces, self.id, self.record.history_filter, validate_page_size(first, 20)
        )
        return list(map(Trace.from_model, records or ()))

    @classmethod
    def from_model(cls, record: ClusterRecord) -> "Cluster":
        return cls(
            id=strawberry.ID(record.id),
            kind=record.kind,
            title=record.title,
            session_count=record.sessions,
            recurrence=record.recurrence,
            successes=record.successes,
            failures=record.failures,
            success_ratio=record.success_ratio,
            minutes_spent=record.minutes_spent,
            saves_minutes_estimate=record.saves_minutes,
            avoidable_calls=record.avoidable_calls,
            avoidable_tokens=record.avoidable_tokens,
            tokens=record.tokens,
            dollars=record.dollars or None,
            unpriced_tokens=record.unpriced_tokens,
            generic=record.generic,
            record=record,
        )


async def load_cluster(info: Info, cluster_id: str | None, history: HistoryFilter | None = None) -> Cluster | None:
    """Return the cluster with `cluster_id`, if it recurs within `history`. Concurrent calls share a query."""
    get_clusters = info.context.tenant.recurrence.get_clusters
    record = (
        await info.context.load_batched(get_clusters, cluster_id, history or HistoryFilter()) if cluster_id else None
    )
    return Cluster.from_model(record) if record else None


@strawberry.type(description="A row of the map, with its place in it.")
class ClusterEdge:
    cursor: str = describe_field("Pass it as `after` to get the rows that follow.")
    node: Cluster = describe_field("The row.")


@strawberry.type(description="Where a page ends.")
class PageInfo:
    has_next_page: bool = describe_field("Whether more rows follow.")
    end_cursor: str | None = describe_field("The last row's cursor.")


@strawberry.type(description="A page of the recurrence map.")
class ClusterConnection:
    edges: list[ClusterEdge] = describe_field("Its rows.")
    page_info: PageInfo = describe_field("How to get the next page.")


@strawberry.type
class RecurrenceQueries:
    @describe_resolver(
        "The procedures that recur, by default most sessions first. A project or period restricts each row's figures "
        "and the order, and a row needs two root sessions within it."
    )
    async def recurrence_map(
        self,
        info: Info,
        project: RunProject = None,
        kind: Annotated[ClusterKind | None, describe_argument("Only tasks, or only routines.")] = None,
        since: Since = None,
        until: Until = None,
        search: Annotated[
            str | None, describe_argument("Only those with all of these words in their title or steps.")
        ] = None,
        min_sessions: Annotated[
            int | None, describe_argument("Only those with this many root sessions or more.")
        ] = None,
        order: Annotated[ClusterOrder, describe_argument("The sort key, descending.")] = ClusterOrder.SESSIONS,
        first: First = 50,
        after: Annotated[str | None, describe_argument("The `endCursor` of the page before.")] = None,
    ) -> ClusterConnection:
        tenant, page_size = info.context.tenant, validate_page_size(first, 50)
        map_filter = MapFilter(
            create_history_filter(tenant.resolve_project_name(project), since, until), kind, search, min_sessions
        )
        records = await run_in_thread(tenant.recurrence.list_clusters, map_filter, order, page_size + 1, after)
        edges = [
            ClusterEdge(cursor=encode_cursor(record, order), node=Cluster.from_model(record))
            for record in records[:page_size]
        ]
        page_info = PageInfo(has_next_page=len(records) > page_size, end_cursor=edges[-1].cursor if edges else None)
        return ClusterConnection(edges=edges, page_info=page_info)

    @describe_resolver("One row of the map. Null if it has fewer than two root sessions in the project and period.")
    async def cluster(
        self,
        info: Info,
        id: Annotated[strawberry.ID, describe_argument("The cluster's id.")],
        project: RunProject = None,
        since: Since = None,
        until: Until = None,
    ) -> Cluster | None:
        return await load_cluster(
            info, id, create_history_filter(info.context.tenant.resolve_project_name(project), since, until)
        )
