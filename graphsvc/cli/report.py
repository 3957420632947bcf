"""The `report` command, which summarizes a period."""

from datetime import UTC, datetime
from enum import StrEnum
from typing import Annotated

import typer

from graphsvc.cli.common import AsJson, ProjectFilter, Since, Until, open_client, require_known_project
from graphsvc.cli.output import print_json, print_line
from graphsvc.domain.errors import InvalidInputError

commands = typer.Typer()


class Dimension(StrEnum):
    DAY = "day"
    WEEK = "week"
    MONTH = "month"
    PROJECT = "project"
    MODEL = "model"
    AGENT = "agent"
    AUTHOR = "author"


@commands.command()
def report(
    period: Annotated[
        list[str] | None,
        typer.Argument(metavar="[PERIOD]", help="Such as 7d, last week, 2026-03 or jan..mar. Default: all history."),
    ] = None,
    project: ProjectFilter = None,
    since: Since = None,
    until: Until = None,
    by: Annotated[
        list[Dimension] | None, typer.Option(case_sensitive=False, help="Show only this usage table, in full.")
    ] = None,
    limit: Annotated[int, typer.Option(min=1, max=100, help="The most rows in each list.")] = 5,
    as_markdown: Annotated[bool, typer.Option("--markdown", help="Print Markdown.")] = False,
    as_json: AsJson = False,
) -> None:
    """Summarize a period's cost, findings and pending decisions."""
    from graphsvc.domain.history_filter import parse_period, parse_range

    if period and (since or until):
        raise InvalidInputError(f"Give either the period {' '.join(period)!r}, or --since and --until.")
    if as_json and as_markdown:
        raise InvalidInputError("Give either --json or --markdown.")
    now = datetime.now(UTC)
    start, end = parse_range(" ".join(period), now) if period else parse_period(since, until, now)
    with open_client() as client:
        require_known_project(client, project)
        result = client.report(project=project, since=start, until=end, time_zone=_get_local_zone_name(), first=limit)
    if as_json:
        print_json(result)
        return

    from graphsvc.cli.documents import format_markdown, print_document
    from graphsvc.cli.report_formatting import build_document

    document = build_document(result, [dimension.value for dimension in by or ()], limit)
    if as_markdown:
        print_line(format_markdown(document))
    else:
        print_document(document)


def _get_local_zone_name() -> str:
    """Return the IANA name of this machine's time zone, or its current offset if that name is unknown or wrong."""
    from contextlib import suppress
    from zoneinfo import ZoneInfo

    from tzlocal import get_localzone_name

    now = datetime.now().astimezone()
    with suppress(LookupError, ValueError, OSError):
        name = get_localzone_name()
        if name and now.astimezone(ZoneInfo(name)).utcoffset() == now.utcoffset():
            return name
    return now.strftime("%z")
