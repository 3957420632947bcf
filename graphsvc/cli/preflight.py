"""The `preflight`, `briefing` and `backtest` commands, which show the warnings that agents get."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from graphsvc.cli.common import AsJson, ProjectFilter, open_client, require_known_project
from graphsvc.cli.output import format_single_line, print_json, print_line
from graphsvc.domain.display import DEFAULT_BUDGET_TOKENS

if TYPE_CHECKING:
    from graphsvc.client.pitfalls import Backtest
    from graphsvc.client.preflight import PreflightWarning

WorkingDirectory = Annotated[Path, typer.Option("--cwd", metavar="DIR", readable=False, help="Where the agent works.")]

commands = typer.Typer()


@commands.command()
def preflight(
    command: Annotated[str, typer.Argument(metavar="COMMAND", help="A shell line, in quotes. It is not run.")],
    project: ProjectFilter = None,
    cwd: WorkingDirectory = Path(),
    session: Annotated[str | None, typer.Option(metavar="ID", help="Follow this session, and repeat nothing.")] = None,
    as_json: AsJson = False,
) -> None:
    """Say what to know before running a command."""
    with open_client() as client:
        warnings = client.preflight(command, project=project, cwd=_get_absolute_path(cwd), session_id=session)
    _print_warnings(warnings, as_json)


@commands.command()
def briefing(
    prompt: Annotated[str | None, typer.Argument(metavar="[PROMPT]", help="A request to brief for.")] = None,
    project: ProjectFilter = None,
    cwd: WorkingDirectory = Path(),
    budget: Annotated[
        int | None, typer.Option(min=0, help=f"The most tokens. Default: {DEFAULT_BUDGET_TOKENS}.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show what an agent is told when it starts here."""
    with open_client() as client:
        warnings = client.briefing(prompt, project=project, cwd=_get_absolute_path(cwd), budget=budget)
    _print_warnings(warnings, as_json)


@commands.command()
def backtest(project: ProjectFilter = None, as_json: AsJson = False) -> None:
    """Count the past mistakes that warnings would have caught."""
    with open_client() as client:
        require_known_project(client, project)
        result = client.backtest(project=project)
    if as_json:
        print_json(result)
    else:
        _print_backtest(result)


def _get_absolute_path(directory: Path) -> str:
    """Return `directory` without `..` segments. Symbolic links are kept, as in an agent's logs."""
    return os.path.normpath(directory.absolute())


def _print_warnings(warnings: list[PreflightWarning], as_json: bool) -> None:
    if as_json:
        print_json(warnings)
        return
    for warning in warnings:
        print_line(f"{warning['kind']}: {format_single_line(warning['message'])}")
        if warning["fix"]:
            print_line(f"  Fix: {format_single_line(warning['fix'])}")
    if not warnings:
        print_line("No warnings.")


def _print_backtest(result: Backtest) -> None:
    total = result["total"]
    repeated_cost = _format_cost(total["minutesLost"], total["tokensLost"])
    caught_cost = _format_cost(total["minutesCaught"], total["tokensCaught"])
    print_line(f"Replayed {result['commands']:,} commands of {result['sessions']:,} sessions, in time order.")
    print_line(f"Repeated mistakes: {total['repeated']:,}, costing {repeated_cost}.")
    print_line(f"Caught: {total['caught']:,}, costing {caught_cost}.")
    print_line(f"False warnings: {total['falseWarnings']:,}.")
    print_line(f"Briefed in time: {total['briefed']:,} of {total['recurrences']:,} recurrences of a known pitfall.")
    if result["pitfalls"]:
        print_line("\nCaught  False  Briefed  Pitfall")
    for pitfall in result["pitfalls"]:
        counts = pitfall["tally"]
        briefed, subject = f"{counts['briefed']}/{counts['recurrences']}", format_single_line(pitfall["subject"])
        print_line(f"{counts['caught']:>6}{counts['falseWarnings']:>7}{briefed:>9}  {subject}")


def _format_cost(minutes: float, tokens: float) -> str:
    return f"{minutes:,.1f} min and {tokens:,.0f} tokens"
