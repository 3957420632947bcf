"""The `pitfalls` command group: list pitfalls, mute them, and fix the instruction files that caused them."""

from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from graphsvc.cli.common import AsJson, ProjectFilter, RowLimit, Since, Until, open_client, require_known_project
from graphsvc.cli.decisions import Reason, get_username, open_decision_client
from graphsvc.cli.output import format_indented_lines, format_single_line, print_json, print_line, print_notice
from graphsvc.domain.display import format_dollars
from graphsvc.domain.errors import InvalidInputError, NotFoundError

if TYPE_CHECKING:
    from graphsvc.client.pitfalls import Pitfall

MAX_PITFALLS = 1000

PitfallId = Annotated[str, typer.Argument(metavar="ID", help="As `graphsvc pitfalls` shows it.")]

commands = typer.Typer(help="List, fix or mute the causes of recurring failures.")


class PitfallStatus(StrEnum):
    ACTIVE = "active"
    FADED = "faded"
    MUTED = "muted"


class PitfallOrder(StrEnum):
    SESSIONS = "sessions"
    COST = "time-spent"


@commands.callback(invoke_without_command=True)
def list_pitfalls(
    context: typer.Context,
    project: ProjectFilter = None,
    since: Since = None,
    until: Until = None,
    status: Annotated[PitfallStatus, typer.Option(case_sensitive=False, help="Which to list.")] = PitfallStatus.ACTIVE,
    sort: Annotated[
        PitfallOrder, typer.Option(case_sensitive=False, help="The sort key, descending.")
    ] = PitfallOrder.SESSIONS,
    limit: RowLimit = 20,
    as_json: AsJson = False,
) -> None:
    from graphsvc.domain.history_filter import parse_period

    if context.invoked_subcommand:
        return
    start_time, end_time = parse_period(since, until, datetime.now(UTC))
    with open_client() as client:
        require_known_project(client, project)
        pitfalls = client.pitfalls(
            project=project, since=start_time, until=end_time, status=status.name, first=limit, order=sort.name
        )
    if as_json:
        print_json(pitfalls)
    else:
        print_line("\n\n".join(map(_format_pitfall, pitfalls)) or f"No {status} pitfalls.")


@commands.command()
def fix(
    pitfall_id: PitfallId,
    file: Annotated[Path | None, typer.Option(metavar="PATH", help="Your copy of the file, if elsewhere.")] = None,
    apply: Annotated[bool, typer.Option("--apply", help="Make the change.")] = False,
) -> None:
    """Show the correction to the instruction file that caused a pitfall."""
    from graphsvc.local.source_fixes import propose_source_fix

    pitfall = _fetch_pitfall(pitfall_id)
    fixes_by_file, error_messages = {}, []
    for path, corrections in _group_corrections_by_file(pitfall, file).items():
        try:
            source_fix = propose_source_fix(path, corrections)
            fixes_by_file[source_fix.file] = source_fix
        except (InvalidInputError, NotFoundError) as error:
            error_messages.append(str(error))
    if not fixes_by_file:
        raise NotFoundError("\n".join(error_messages))
    for message in error_messages:
        print_notice(message)
    for source_fix in fixes_by_file.values():
        print_line(source_fix.format_diff())
        if apply:
            source_fix.apply()
            print_notice(f"Changed {source_fix.file}.")
    if pitfall["reach"] == "MACHINE":
        print_notice("This failed on particular machines. If others share the file, check that the change suits them.")
    if not apply:
        print_notice("Nothing was changed. Add --apply to make the change.")


@commands.command()
def mute(pitfall_id: PitfallId, reason: Reason = None) -> None:
    """Stop warning of a pitfall."""
    with open_decision_client() as client:
        pitfall = client.mute_pitfall(pitfall_id, reason=reason, by=get_username())
    print_line(f"Muted {format_single_line(pitfall['subject'])}.")


@commands.command()
def unmute(pitfall_id: PitfallId) -> None:
    """Warn of a muted pitfall again."""
    with open_decision_client() as client:
        pitfall = client.mute_pitfall(pitfall_id, muted=False, by=get_username())
    print_line(f"Unmuted {format_single_line(pitfall['subject'])}.")


def _fetch_pitfall(pitfall_id: str) -> Pitfall:
    with open_client() as client:
        for pitfall in client.pitfalls(first=MAX_PITFALLS):
            if pitfall["id"] == pitfall_id:
                return pitfall
    raise NotFoundError(f"No pitfall has the id {format_single_line(pitfall_id)}. `graphsvc pitfalls` lists them.")


def _group_corrections_by_file(pitfall: Pitfall, override_file: Path | None) -> dict[str, dict[str, str]]:
    """Return `{path: {failing command: corrected command}}`. `override_file`, if given, replaces every path."""
    if not pitfall["sources"]:
        raise NotFoundError("This pitfall was not traced to a skill or an instruction file.")
    corrections_by_file: dict[str, dict[str, str]] = {}
    for source in pitfall["sources"]:
        path = str(override_file.absolute()) if override_file else source["file"]
        for quote in source["quotes"]:
            if quote["corrected"]:
                corrections_by_file.setdefault(path, {})[quote["command"]] = quote["corrected"]
    if not corrections_by_file:
        paths = ", ".join(source["file"] for source in pitfall["sources"])
        raise NotFoundError(f"No safe change to the command is known. Edit it by hand in {paths}.")
    return corrections_by_file


def _format_pitfall(pitfall: Pitfall) -> str:
    counts = f"Failures: {pitfall['failures']}. Sessions: {pitfall['sessions']}. Worked: {pitfall['successes']}."
    scope = f"Reach: {pitfall['reach'].lower()}. Met in {', '.join(pitfall['projects'])}."
    sources = [f"Came from {source['file']}" for source in pitfall["sources"]]
    if pitfall["withheldFix"]:
        fix_text = f"Withheld from agents until you define it as a rule: {pitfall['withheldFix']}"
    else:
        fix_text = pitfall["fix"] or "No fix is known."
    cost = f"Cost: {_format_cost(pitfall)}."
    lines = [pitfall["subject"], pitfall["cause"], pitfall["error"], fix_text, *sources, f"{counts} {scope}", cost]
    return format_indented_lines(filter(None, [*lines, pitfall["id"]]))


def _format_cost(pitfall: Pitfall) -> str:
    """Omit the time, the tokens and the dollars if the logs do not record them."""
    parts = [f"{pitfall['callsLost']:,} call{'s' * (pitfall['callsLost'] != 1)}"]
    if pitfall["minutesLost"]:
        parts.append(f"{pitfall['minutesLost']:,.1f} min")
    if pitfall["tokensLost"]:
        parts.append(f"{pitfall['tokensLost']:,.0f} tokens")
    if pitfall["dollarsLost"]:
        parts.append(format_dollars(pitfall["dollarsLost"]))
    return ", ".join(parts)
