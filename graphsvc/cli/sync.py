"""The `sync` command, which forwards selected projects' logs and hook events to a team's server."""

from typing import TYPE_CHECKING, Annotated

import typer

from graphsvc.cli.common import load_settings
from graphsvc.cli.decisions import is_interactive
from graphsvc.cli.lifecycle import print_lock_wait_notice
from graphsvc.cli.output import format_count, format_single_line, log_to_stderr, print_line, print_notice
from graphsvc.domain.errors import InvalidInputError, UnavailableError

if TYPE_CHECKING:
    from collections import Counter

    from graphsvc.config.settings import Settings
    from graphsvc.local.sync.selection import LocalProject, ProjectSelection
    from graphsvc.local.sync.team_server import TeamServer

TOKEN_CHECK_TIMEOUT_SECONDS = 10

commands = typer.Typer()


@commands.command()
def sync(
    include: Annotated[
        list[str] | None,
        typer.Option(metavar="PROJECT", help="Send this project: a git remote, a name or a path. Repeatable."),
    ] = None,
    all_projects: Annotated[bool, typer.Option("--all", help="Send every project, future ones too.")] = False,
    foreground: Annotated[bool, typer.Option("--foreground", help="Run here, as under systemd or launchd.")] = False,
    # Passes the resolved selection from this command to the background process that it starts.
    selection_json: Annotated[str | None, typer.Option("--selection", hidden=True)] = None,
) -> None:
    """Send chosen projects' redacted logs and hooks to a server."""
    import msgspec

    from graphsvc.local.daemons import DaemonManager
    from graphsvc.local.sync.selection import ProjectSelection
    from graphsvc.local.sync.team_server import TeamServer

    if include and all_projects:
        raise InvalidInputError("Give --include or --all, not both.")
    settings = load_settings()
    server = TeamServer.from_settings(settings)
    is_token_confirmed = _check_token(server)
    selection: ProjectSelection | None = None
    if selection_json:
        selection = msgspec.json.decode(selection_json, type=ProjectSelection | None)
    elif not all_projects:
        selection = _choose_projects(settings, include or [])
        selection.clear_bindings()
    if foreground:
        _run_in_foreground(settings, server, selection)
        return
    daemons = DaemonManager(settings)
    with daemons.lock_home(on_wait=print_lock_wait_notice):
        log_file = daemons.start_sync(server, msgspec.json.encode(selection).decode(), is_token_confirmed)
    print_line(f"Syncing with {server.url} in the background, until `graphsvc down`. Progress is in {log_file}.")
    print_line("`graphsvc connect claude` (or codex, or gemini) lets an agent hear from that server.")


def _choose_projects(settings: Settings, entries: list[str]) -> ProjectSelection:
    """Resolve the `--include` `entries` to projects, prompting if there are none, and print the selection."""
    from graphsvc.local.discovery import get_agent_log_directories
    from graphsvc.local.sync.selection import count_sessions_by_project, select_projects

    session_counts = count_sessions_by_project(get_agent_log_directories())
    selection = select_projects(settings.home, entries or _prompt_for_projects(session_counts), session_counts)
    for key in selection.keys:
        print_line(f"Sending {key}")
    for name in selection.unbound_names:
        print_notice(f"No log is of a project named {name}. The first project with that name will be sent.")
    return selection


def _prompt_for_projects(session_counts: Counter[LocalProject]) -> list[str]:
    """List the projects, and return the keys of those that the user selects by number."""
    keys_by_number = {}
    for number, (project, count) in enumerate(session_counts.most_common(), start=1):
        keys_by_number[str(number)] = project.key
        print_notice(format_single_line(f"{number}. {project.name}: {project.key} ({format_count(count, 'session')})"))
    numbers = []
    if keys_by_number and is_interactive():
        answer = typer.prompt("Numbers of the projects to send", default="", show_default=False)
        numbers = answer.replace(",", " ").split()
    if invalid_numbers := [number for number in numbers if number not in keys_by_number]:
        raise InvalidInputError(
            f"{invalid_numbers[0]!r} is not a number from 1 to {len(keys_by_number)}. Nothing was sent."
        )
    if not numbers:
        raise InvalidInputError(
            "No project was chosen, so nothing was sent. "
            "Give --include with a git remote, a name or a path for each project, or --all."
        )
    return [keys_by_number[number] for number in numbers]


def _check_token(server: TeamServer) -> bool:
    """Raise an error unless the token has the agent role. Return False, with a notice, if the server is unreachable."""
    try:
        server.require_agent_role(TOKEN_CHECK_TIMEOUT_SECONDS)
    except UnavailableError as error:
        print_notice(f"The token is unchecked, and logs wait here until the server answers. {error}")
        return False
    return True


def _run_in_foreground(settings: Settings, server: TeamServer, selection: ProjectSelection | None) -> None:
    import signal
    import threading
    from contextlib import suppress

    from graphsvc.config.log_rotation import start_log_rotation
    from graphsvc.local.discovery import get_agent_log_directories
    from graphsvc.local.sync.runner import run_sync

    log_to_stderr()
    start_log_rotation(settings.get_log_file("sync"))
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        run_sync(settings, server, selection, get_agent_log_directories(), threading.Event())
