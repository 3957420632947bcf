"""The `status` command, and the `query` command, which sends any GraphQL document."""

import json
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from graphsvc.cli.common import AsJson, load_settings, open_client
from graphsvc.cli.decisions import contains_decision, open_decision_client
from graphsvc.cli.output import print_json, print_line
from graphsvc.domain.errors import InvalidInputError, UnavailableError

if TYPE_CHECKING:
    from graphsvc.client.status import Status

commands = typer.Typer()


@commands.command()
def status(as_json: AsJson = False) -> None:
    """Show the service's address and what it holds. Fail if a part is down."""
    with open_client() as client:
        result = client.status()
        down_processes = client.health().get("down", [])
    if _is_sync_down():
        down_processes.append("sync")
    if as_json:
        print_json({"url": client.url, **result, "down": down_processes})
    else:
        _print_status(client.url, result)
        if _is_watcher_disabled():
            print_line("Logs are not being watched. `graphsvc up` starts the watcher once its import has finished.")
    if down_processes:
        raise UnavailableError(
            f"Not running: {', '.join(down_processes)}. `graphsvc doctor` shows why, and the command that starts it."
        )


def _is_sync_down() -> bool:
    pid_file = load_settings().sync_pid_file
    if not pid_file.exists():
        return False
    from graphsvc.config.processes import Daemon

    return not Daemon(pid_file).is_running()


def _is_watcher_disabled() -> bool:
    """Return whether the last `up` started no watcher: it was interrupted, is running, or had `--no-import`."""
    from graphsvc.client.access import is_demo_active

    settings = load_settings()
    is_started_by_up = settings.service_pid_file.exists() and not settings.url
    return is_started_by_up and not settings.watcher_pid_file.exists() and not is_demo_active(settings)


def _print_status(url: str, result: Status) -> None:
    print_line(f"Running at {url}. You are the {result['role'].lower()} of tenant {result['tenant']}.")
    for name, count in result["counts"].items():
        print_line(f"  {name:<10}{count:>10,}")
    if waiting_count := result["progress"]["waitingSessions"]:
        analyzed_count = result["progress"]["analyzedSessions"]
        print_line(f"Analysed {analyzed_count:,} of {waiting_count:,} sessions. Queries show them when all are done.")
    if models := result["models"]:
        names = ", ".join(filter(None, (models["cheap"], models["strong"])))
        print_line(
            f"{names}: {models['calls']:,} calls and {models['tokens']:,} of {models['dailyTokens']:,} tokens today."
        )
        if models["lastFailure"]:
            print_line(f"A model-free result was used: {models['lastFailure']}")


@commands.command()
def query(
    document: Annotated[str, typer.Argument(metavar="GRAPHQL", help="A query or mutation, or - to read stdin.")],
    variables: Annotated[str, typer.Option(metavar="JSON", help="The variables, as an object.")] = "{}",
    _as_json: Annotated[bool, typer.Option("--json", help="Changes nothing: the reply is JSON.")] = False,
) -> None:
    """Send GraphQL and print the reply."""
    from graphsvc.client.connection import raise_first_error

    values = _parse_variables(variables)
    text = sys.stdin.read() if document == "-" else document
    with open_decision_client() if contains_decision(text) else open_client() as client:
        response = client.execute(text, values)
    print_json(response)
    raise_first_error(response)


def _parse_variables(text: str) -> dict[str, object]:
    try:
        value = json.loads(text)
    except ValueError:
        value = None
    if not isinstance(value, dict):
        raise InvalidInputError('--variables takes a JSON object, such as {"first": 5}.')
    return value
