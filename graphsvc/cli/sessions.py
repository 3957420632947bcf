"""The `recall` and `sessions` commands."""

import sys
from datetime import UTC, datetime
from typing import Annotated

import typer

from graphsvc.cli.common import AsJson, ProjectFilter, RowLimit, Since, Until, open_client, require_known_project
from graphsvc.cli.output import print_json, print_line
from graphsvc.cli.sessions_formatting import format_hit, format_session_rows, format_timeline
from graphsvc.domain.errors import InvalidInputError

DEFAULT_SESSION_COUNT = 20
DEFAULT_TURN_COUNT = 50

Agent = Annotated[str | None, typer.Option(metavar="NAME", help="Only this agent, such as codex.")]
Author = Annotated[str | None, typer.Option(metavar="NAME", help="Only this account.")]

commands = typer.Typer()


# A pasted error can start with a dash.
@commands.command("recall", context_settings={"ignore_unknown_options": True})
def search_history(
    words: Annotated[list[str], typer.Argument(metavar="QUERY", help="Any text. `-` reads it from standard input.")],
    project: ProjectFilter = None,
    agent: Agent = None,
    author: Author = None,
    since: Since = None,
    until: Until = None,
    limit: RowLimit = 5,
    as_json: AsJson = False,
) -> None:
    """Search earlier requests, replies, commands, errors and paths."""
    from graphsvc.domain.history_filter import parse_period

    query = sys.stdin.buffer.read().decode(errors="replace") if words == ["-"] else " ".join(words)
    start_time, end_time = parse_period(since, until, datetime.now(UTC))
    with open_client() as client:
        require_known_project(client, project)
        hits = client.recall(
            query, project=project, agent=agent, author=author, since=start_time, until=end_time, first=limit
        )
    if as_json:
        print_json(hits)
    else:
        print_line("\n\n".join(map(format_hit, hits)) or "Nothing matches.")


@commands.command("sessions")
def show_sessions(
    session_id: Annotated[
        str | None, typer.Argument(metavar="ID", help="Show this session's timeline. The start of an id is enough.")
    ] = None,
    project: ProjectFilter = None,
    agent: Agent = None,
    author: Author = None,
    since: Since = None,
    until: Until = None,
    entity: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Only those that touched this file or other entity."),
    ] = None,
    start: Annotated[str | None, typer.Option(metavar="TURN", help="The first turn: a number or an anchor.")] = None,
    full: Annotated[bool, typer.Option("--full", help="Show all stored text, outputs and copied turns.")] = False,
    limit: Annotated[
        int | None,
        typer.Option(min=1, max=999, help=f"Default: {DEFAULT_SESSION_COUNT} sessions, or {DEFAULT_TURN_COUNT} turns."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List sessions, or show one as a timeline."""
    from graphsvc.domain.history_filter import parse_period

    if session_id and any((agent, author, since, until, entity, project)):
        raise InvalidInputError("Filters apply to the list of sessions. Omit them, or omit ID.")
    if not session_id and (start or full):
        raise InvalidInputError("--start and --full apply to a timeline. Give a session's ID.")
    start_time, end_time = parse_period(since, until, datetime.now(UTC))
    row_count = limit or DEFAULT_SESSION_COUNT
    with open_client() as client:
        if session_id:
            session = client.get_session(session_id, first=limit or DEFAULT_TURN_COUNT, start=start)
            if as_json:
                print_json(session)
            else:
                print_line("\n".join(format_timeline(session, is_full=full)))
            return
        require_known_project(client, project)
        edges = client.list_sessions(
            project=project,
            agent=agent,
            author=author,
            since=start_time,
            until=end_time,
            entity=entity,
            first=row_count + 1,
        )
    sessions = [edge["node"] for edge in edges[:row_count]]
    if as_json:
        print_json(sessions)
        return
    print_line("\n".join(format_session_rows(sessions)) or "No session matches.")
    if len(edges) > row_count:
        print_line("… and older ones. Use --limit or --until to see them.")
