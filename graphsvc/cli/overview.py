"""Prints the screen that ends `graphsvc up`: the top procedures, the costliest pitfalls and the next steps."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from rich.console import Console
from rich.table import Table
from rich.text import Text

from graphsvc.cli.agents import AgentName
from graphsvc.cli.output import format_count, format_single_line, print_line
from graphsvc.cli.recurrence_formatting import format_steps
from graphsvc.client import Client
from graphsvc.client.pitfalls import Pitfall
from graphsvc.client.recurrence import Cluster
from graphsvc.domain.display import format_dollars, format_duration
from graphsvc.local.agents.hook_script import HookScript
from graphsvc.local.agents.profiles import AgentProfile, get_agent_profile

# A row takes at most two lines, so the overview fits a terminal of 24 lines.
PROCEDURE_COUNT = 5
PITFALL_COUNT = 3
MAX_WIDTH = 100


@dataclass(frozen=True)
class NextStep:
    command: str
    purpose: str


@dataclass(frozen=True)
class _Row:
    title: str
    detail: str
    session_count: int
    minutes: float | None
    dollars: float | None


DEMO_STEPS = (
    NextStep("graphsvc review", "approve or reject the proposed rules and skills"),
    NextStep("graphsvc up", "leave the demo, and import your own logs"),
)


def print_overview(client: Client, home: Path, *, is_demo: bool) -> None:
    print_findings(
        client.recurrence_map(order="GENERIC_LAST", first=PROCEDURE_COUNT),
        client.pitfalls(status="ACTIVE", first=PITFALL_COUNT, order="COST"),
        client.status()["counts"]["sessions"],
    )
    steps = DEMO_STEPS if is_demo else list_next_steps(home, has_backlog=client.has_distillation_backlog())
    if steps:
        print_line("\nNext steps")
    width = max((len(step.command) for step in steps), default=0)
    for step in steps:
        print_line(f"  {step.command:{width}}  {step.purpose}")


def print_findings(clusters: Sequence[Cluster], pitfalls: Sequence[Pitfall], session_count: int) -> None:
    """Print a table of `clusters` and one of `pitfalls`. Generic clusters are shown only if there is no other."""
    if clusters:
        specific_clusters = [cluster for cluster in clusters if not cluster["generic"]]
        _print_table("Recurring procedures", "graphsvc map", [*map(_build_cluster_row, specific_clusters or clusters)])
    elif session_count:
        sessions = format_count(session_count, "session")
        print_line(f"\nNo procedure recurs in {sessions} yet. `graphsvc sessions` lists the history.")
    if pitfalls:
        _print_table("Costliest pitfalls", "graphsvc pitfalls", [*map(_build_pitfall_row, pitfalls)])


def list_next_steps(home: Path, *, has_backlog: bool) -> list[NextStep]:
    """Return `connect` unless an agent is connected to `home`, then distillation if there are jobs (`has_backlog`)."""
    profiles = [get_agent_profile(name) for name in AgentName]
    connected = [profile for profile in profiles if HookScript(home, profile.name).path.exists()]
    installed = [profile for profile in profiles if profile.hooks_file.parent.is_dir()]
    agent, *other_agents = connected or installed or profiles
    steps = [] if connected else [_build_connect_step(agent, other_agents)]
    if has_backlog:
        steps.append(NextStep(agent.distill_prompt, f"type it in {agent.title} to distil rules and skills"))
    return steps


def _build_connect_step(agent: AgentProfile, other_agents: Sequence[AgentProfile]) -> NextStep:
    alternatives = f" (or {', '.join(other.name for other in other_agents)})" if other_agents else ""
    return NextStep(f"graphsvc connect {agent.name}", f"warn the agent of pitfalls{alternatives}")


def _build_cluster_row(cluster: Cluster) -> _Row:
    title, steps = cluster["title"], format_steps(cluster)
    detail = "" if steps == title else steps
    return _Row(title, detail, cluster["sessionCount"], cluster["minutesSpent"], cluster["dollars"])


def _build_pitfall_row(pitfall: Pitfall) -> _Row:
    detail = pitfall["fix"] or pitfall["error"] or pitfall["cause"]
    return _Row(pitfall["subject"], detail, pitfall["sessions"], pitfall["minutesLost"] or None, pitfall["dollarsLost"])


def _print_table(heading: str, command: str, rows: Sequence[_Row]) -> None:
    """Print `rows` without wrapping. Cells are `Text`, so that rich does not parse log text as markup."""
    table = Table(box=None, pad_edge=False, expand=True)
    table.add_column(Text.assemble(heading, (f" ({command})", "not bold")), no_wrap=True, ratio=1)
    for column in ("Sessions", "Time", "Cost"):
        table.add_column(column, justify="right", no_wrap=True, min_width=7)
    for row in rows:
        description = Text(f"  {format_single_line(row.title)}")
        if row.detail:
            description.append(f"\n    {format_single_line(row.detail)}", "dim")
        table.add_row(description, str(row.session_count), format_duration(row.minutes), format_dollars(row.dollars))
    print_line()
    width = min(Console().width, MAX_WIDTH) if sys.stdout.isatty() else MAX_WIDTH
    Console(width=width, highlight=False).print(table)
