"""The `map` command, which shows recurring procedures. `recurrence_formatting` is imported late, as it loads rich."""

from datetime import UTC, datetime
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from graphsvc.cli.common import AsJson, ProjectFilter, Since, Until, open_client, require_known_project
from graphsvc.cli.output import print_json, print_line

if TYPE_CHECKING:
    from graphsvc.client.recurrence import ClusterWithTraces

DEFAULT_ROW_COUNT = 20
DEFAULT_RUN_COUNT = 5

commands = typer.Typer()


class ClusterKind(StrEnum):
    TASK = "task"
    ROUTINE = "routine"


class ClusterOrder(StrEnum):
    SESSIONS = "sessions"
    RUNS = "runs"
    TIME_SPENT = "time-spent"
    TIME_SAVED = "time-saved"
    COST = "cost"
    LAST_SEEN = "last-seen"
    GENERIC_LAST = "generic-last"


@commands.command("map")
def recurrence_map(
    cluster_id: Annotated[str | None, typer.Argument(metavar="ID", help="Show this procedure's runs.")] = None,
    project: ProjectFilter = None,
    kind: Annotated[
        ClusterKind | None, typer.Option(case_sensitive=False, help="Whole requests, or runs of steps.")
    ] = None,
    since: Since = None,
    until: Until = None,
    search: Annotated[str | None, typer.Option(metavar="TEXT", help="With these words in its title or steps.")] = None,
    min_sessions: Annotated[int | None, typer.Option(min=1, help="Seen in at least this many sessions.")] = None,
    sort: Annotated[
        ClusterOrder, typer.Option(case_sensitive=False, help="The sort key, descending.")
    ] = ClusterOrder.GENERIC_LAST,
    limit: Annotated[
        int | None,
        typer.Option(min=1, max=1000, help=f"Default: {DEFAULT_ROW_COUNT} rows, or {DEFAULT_RUN_COUNT} runs."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show the procedures that recur, or the runs behind one."""
    from graphsvc.domain.history_filter import parse_period

    start_time, end_time = parse_period(since, until, datetime.now(UTC))
    with open_client() as client:
        require_known_project(client, project)
        if cluster_id:
            run_count = limit or DEFAULT_RUN_COUNT
            cluster = client.cluster(cluster_id, project=project, since=start_time, until=end_time, traces=run_count)
            _print_cluster(cluster, as_json)
            return
        clusters = client.recurrence_map(
            project=project,
            kind=kind and kind.name,
            since=start_time,
            until=end_time,
            search=search,
            min_sessions=min_sessions,
            order=sort.name,
            first=limit or DEFAULT_ROW_COUNT,
        )
    if as_json:
        print_json(clusters)
    elif clusters:
        from graphsvc.cli.recurrence_formatting import print_map

        print_map(clusters)
    elif any((project, kind, since, until, search, min_sessions)):
        print_line("No procedure matches.")
    else:
        print_line("Nothing has recurred in two sessions yet. `graphsvc import PATH` adds logs.")


def _print_cluster(cluster: ClusterWithTraces, as_json: bool) -> None:
    if as_json:
        print_json(cluster)
    else:
        from graphsvc.cli.recurrence_formatting import print_cluster

        print_cluster(cluster)
