"""The `export`, `restore`, `rebuild` and `forget` commands, which act on a tenant's stored data."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from graphsvc.cli.common import AsJson, open_client
from graphsvc.cli.decisions import confirm_if_interactive, open_decision_client
from graphsvc.cli.output import (
    format_count,
    format_single_line,
    print_json,
    print_line,
    print_notice,
    show_stage,
)
from graphsvc.domain.errors import InvalidInputError

if TYPE_CHECKING:
    from graphsvc.client.admin import ForgetResult

commands = typer.Typer()

ArchiveFile = Annotated[Path, typer.Argument(metavar="FILE", help="Such as graphsvc.jsonl.gz.")]


@commands.command()
def export(file: ArchiveFile, force: Annotated[bool, typer.Option("--force", help="Replace FILE.")] = False) -> None:
    """Write your tenant's sessions and decisions to a file."""
    from graphsvc.config.files import open_atomic_write

    if file.exists() and not (force and file.is_file()):
        raise InvalidInputError(f"{file} exists. Choose another name, or pass --force to replace a plain file.")
    with open_client() as client, open_atomic_write(file.resolve()) as stream:
        client.export_tenant(stream)
    print_line(f"Wrote {file} ({file.stat().st_size:,} bytes).")


@commands.command()
def restore(file: ArchiveFile, as_json: AsJson = False) -> None:
    """Add an exported file to your tenant."""
    with open_decision_client() as client, file.open("rb") as stream:
        confirm_if_interactive(
            f"Add {file} to the tenant {client.tenant()}? The skills and rules that it approves become active."
        )
        with show_stage("Restoring"):
            result = client.restore_tenant(stream)
    if as_json:
        print_json(result)
    else:
        for reason in result["refused"]:
            print_line(f"Not restored whole: {reason}")
        print_line(f"Read {result['records']:,} records. New sessions: {result['new_sessions']:,}.")


@commands.command()
def rebuild() -> None:
    """Derive everything again from the stored facts."""
    with open_client() as client, show_stage("Deriving everything again"):
        client.rebuild()
    print_line("Everything was derived again.")


@commands.command()
def forget(
    session: Annotated[str | None, typer.Argument(metavar="[SESSION]", help="Its id. Its forks go too.")] = None,
    project: Annotated[str | None, typer.Option(metavar="NAME", help="A whole project instead.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False,
    as_json: AsJson = False,
) -> None:
    """Remove a session or a project for good."""
    with open_client() if dry_run else open_decision_client() as client:
        result = client.forget(session=session, project=project, dry_run=True)
        if not dry_run:
            confirm_if_interactive(f"Forget {_format_counts(result)}? This cannot be undone.")
            with show_stage("Forgetting, and analysing the rest again"):
                result = client.forget(session=session, project=project)
    if as_json:
        print_json(result)
        return
    print_line(f"{'Would forget' if dry_run else 'Forgot'} {_format_counts(result)}.")
    for name in map(format_single_line, result["flaggedSkills"]):
        print_line(f"The approved skill {name} loses evidence. It stays until you retire it in `graphsvc review`.")
    if result["mayLinger"]:
        print_notice("graphsvc does not manage this Neo4j, so the text may linger in its files and backups.")


def _format_counts(result: ForgetResult) -> str:
    return f"{format_count(result['sessions'], 'session')} and {format_count(result['statements'], 'statement')}"
