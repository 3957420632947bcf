"""The `project` command group: list and merge projects."""

from typing import Annotated

import typer

from graphsvc.cli.common import AsJson, open_client
from graphsvc.cli.output import format_single_line, print_json, print_line

commands = typer.Typer(help="List and merge projects.", no_args_is_help=True)


@commands.command("list")
def list_projects(as_json: AsJson = False) -> None:
    """List the projects."""
    with open_client() as client:
        projects = client.projects()
    if as_json:
        print_json(projects)
        return
    print_line("Sessions  Project" if projects else "There are no projects yet. `graphsvc import PATH` adds logs.")
    for project in projects:
        print_line(f"{project['sessions']:>8}  {format_single_line(project['name'])}")


@commands.command()
def merge(
    source: Annotated[str, typer.Argument(metavar="SOURCE", help="The project that goes away.")],
    target: Annotated[str, typer.Argument(metavar="TARGET", help="The project that takes its sessions.")],
) -> None:
    """Join two projects, as after a repository was renamed."""
    with open_client() as client:
        project = client.merge_projects(source, target)
    print_line(
        f"{source} is now part of {format_single_line(project['name'])}, which has {project['sessions']} sessions."
    )
