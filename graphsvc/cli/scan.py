"""The `scan` and `edges` commands, which upload declared dependencies from manifests and from edge lists."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from graphsvc.cli.common import AsJson, open_client
from graphsvc.cli.output import format_count, format_single_line, print_json, print_line, print_notice

if TYPE_CHECKING:
    from graphsvc.client import Client
    from graphsvc.client.entities import DeclarationResult

MAX_ERROR_LINES = 20

TargetProject = Annotated[str | None, typer.Option("--project", metavar="NAME", help="Put them in this project.")]

commands = typer.Typer()


class Column(StrEnum):
    FIRST = "first"
    SECOND = "second"


@commands.command()
def scan(
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="A checkout, or a directory inside one.")],
    project: TargetProject = None,
    as_json: AsJson = False,
) -> None:
    """Read the dependencies that a checkout declares."""
    from graphsvc.local.provenance import validate_project_name
    from graphsvc.local.scanning import scan_directory

    validate_project_name(project)
    with open_client() as client:
        result = scan_directory(directory, project)
        stored = client.declare(result.declaration)
    if as_json:
        unreadable = [{"path": error.path, "line": error.line, "reason": error.reason} for error in result.errors]
        print_json({**stored, "source": result.declaration.source, "unreadable": unreadable})
        return
    for error in result.errors[:MAX_ERROR_LINES]:
        print_notice(format_single_line(f"Skipped {error}"))
    if len(result.errors) > MAX_ERROR_LINES:
        print_notice(f"... and {len(result.errors) - MAX_ERROR_LINES} more, which --json lists.")
    print_line(_format_summary(stored, result.declaration.source))


@commands.command()
def edges(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="CSV or JSON, with `dependent` and `depends_on`.")],
    project: TargetProject = None,
    dependent: Annotated[Column | None, typer.Option(help="The dependent's column, if no header says.")] = None,
    as_json: AsJson = False,
) -> None:
    """Read a list of what depends on what."""
    from graphsvc.local.provenance import validate_project_name
    from graphsvc.local.scanning import read_edge_list

    validate_project_name(project)
    dependent_first = None if dependent is None else dependent is Column.FIRST
    declaration = read_edge_list(file, project, dependent_first=dependent_first)
    with open_client() as client:
        stored = client.declare(declaration)
    if as_json:
        print_json({**stored, "source": declaration.source})
    else:
        print_line(_format_summary(stored, declaration.source))


def scan_checkouts(client: Client, directories: dict[str, Path], *, ignore_repository: bool = False) -> None:
    """Scan `directories`, keyed by project name, for `up`. A failure is reported and does not stop the others."""
    from graphsvc.local.scanning import scan_directory

    project_labels, edge_count = [], 0
    for project, directory in directories.items():
        try:
            result = scan_directory(directory, project, ignore_repository=ignore_repository)
            edge_count += client.declare(result.declaration)["edges"]
            project_labels.append(f"{project} ({len(result.errors)} unreadable)" if result.errors else project)
        except Exception:
            print_notice(format_single_line(f"Could not scan {directory}. `graphsvc scan` on it says why."))
    if project_labels:
        summary = f"Scanned the manifests of {', '.join(project_labels)}: {_format_dependency_count(edge_count)}."
        print_line(format_single_line(summary))


def _format_summary(stored: DeclarationResult, source: str) -> str:
    project_suffix = f" in project {stored['project']}" if stored["project"] else ""
    summary = f"Stored {_format_dependency_count(stored['edges'])} from {source}{project_suffix}."
    return format_single_line(" ".join([summary, *stored["notices"]]))


def _format_dependency_count(count: int) -> str:
    return format_count(count, "dependency", "dependencies")
