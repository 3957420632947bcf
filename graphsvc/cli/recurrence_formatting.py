"""Prints clusters as a table, and the traces of one cluster, for the `map` command."""

import math
import sys
from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from graphsvc.cli.output import format_single_line, print_line
from graphsvc.client.recurrence import Cluster, ClusterWithTraces, Trace
from graphsvc.domain.display import format_dollars, format_duration

SPARKLINE_BARS = "·▁▂▃▄▅▆▇█"
MAX_PROJECT_NAMES = 3
NON_TERMINAL_WIDTH = 120


def print_map(clusters: Sequence[Cluster]) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    table.add_column("Procedure", overflow="fold")
    has_prices = any(cluster["dollars"] for cluster in clusters)
    for heading in ("Sessions", "Runs", "Success", "Spent", *["Cost"] * has_prices, "Saves", "Weekly"):
        table.add_column(heading, justify="right", no_wrap=True)
    for cluster in clusters:
        success_ratio = cluster["successRatio"]
        table.add_row(
            _format_description(cluster),
            str(cluster["sessionCount"]),
            str(cluster["recurrence"]),
            "-" if success_ratio is None else f"{success_ratio:.0%}",
            format_duration(cluster["minutesSpent"]),
            *[format_dollars(cluster["dollars"])] * has_prices,
            format_duration(cluster["savesMinutesEstimate"]),
            format_sparkline([week["runs"] for week in cluster["weeklyTrend"]]) or "-",
        )
    print_line()
    Console(width=None if sys.stdout.isatty() else NON_TERMINAL_WIDTH, highlight=False).print(table)


def print_cluster(cluster: ClusterWithTraces) -> None:
    print_map([cluster])
    print_line(f"Steps: {format_steps(cluster)}")
    print_line(f"Projects: {', '.join(_list_project_names(cluster))}")
    if cluster["firstSeen"] and cluster["lastSeen"]:
        print_line(f"Seen from {cluster['firstSeen'][:10]} to {cluster['lastSeen'][:10]}.")
    print_line(f"The latest {len(cluster['traces'])} of {cluster['recurrence']} runs:")
    for trace in cluster["traces"]:
        _print_trace(trace)


def format_sparkline(values: Sequence[int]) -> str:
    """Return one bar for each value, scaled to the maximum. Only zero gets the lowest bar."""
    maximum = max(values, default=0) or 1
    return "".join(SPARKLINE_BARS[math.ceil(value / maximum * (len(SPARKLINE_BARS) - 1))] for value in values)


def _print_trace(trace: Trace) -> None:
    attributes = [(trace["startedAt"] or "")[:10], trace["verdict"].lower()]
    if trace["seconds"] is not None:
        attributes.append(format_duration(trace["seconds"] / 60))
    if episode := trace["episode"]:
        session = episode["session"]
        attributes += [session["project"]["name"], f"{session['agent']} session {session['id']}"]
    print_line("\n" + format_single_line(", ".join(filter(None, attributes))))
    if episode and episode["request"]:
        print_line(f"  > {format_single_line(episode['request'])}")
    for command in trace["commands"]:
        print_line(f"  $ {format_single_line(command)}")


def _format_description(cluster: Cluster) -> Text:
    """Return the table's first cell. It is a `Text`, so that rich does not parse log text as markup."""
    title = _truncate_text(cluster["title"], 160)
    steps = format_steps(cluster)
    projects = _list_project_names(cluster)
    if len(projects) > MAX_PROJECT_NAMES:
        projects[MAX_PROJECT_NAMES:] = [f"{len(projects) - MAX_PROJECT_NAMES} more"]
    return Text.assemble(
        (f"{title}\n", "bold"),
        f"{steps}\n" if steps and steps != title else "",
        (f"{cluster['id']} {cluster['kind'].lower()} in {', '.join(projects)}\n", "dim"),
    )


def format_steps(cluster: Cluster) -> str:
    """Join the cluster's actions with arrows, with optional ones in parentheses."""
    steps = [(_truncate_text(step["action"], 60), step["optional"]) for step in cluster["steps"]]
    return " → ".join(f"({action})" if optional else action for action, optional in steps)


def _truncate_text(text: str, max_length: int) -> str:
    return format_single_line(text if len(text) <= max_length else text[: max_length - 1] + "…")


def _list_project_names(cluster: Cluster) -> list[str]:
    return [_truncate_text(project["name"], 40) for project in cluster["projects"]]
