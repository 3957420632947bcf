"""The options, settings and service connection that most commands share."""

from typing import TYPE_CHECKING, Annotated

import typer

from graphsvc.cli.output import format_single_line, print_notice
from graphsvc.domain.errors import NotFoundError

if TYPE_CHECKING:
    from graphsvc.client import Client
    from graphsvc.config.settings import Settings

AsJson = Annotated[bool, typer.Option("--json", help="Print only JSON.")]
ProjectFilter = Annotated[str | None, typer.Option("--project", metavar="NAME", help="Only this project.")]
Since = Annotated[str | None, typer.Option(metavar="WHEN", help="Only from a date, a time, 30d ago or 'last week'.")]
Until = Annotated[
    str | None, typer.Option(metavar="WHEN", help="Only to the end of a date or month, a time, or 30d ago.")
]
RowLimit = Annotated[int, typer.Option(min=1, max=1000, help="The most rows to show.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show the change, and make none.")]


def load_settings() -> Settings:
    from graphsvc.config.settings import Settings

    return Settings.from_environment()


def open_client() -> Client:
    """Connect to the configured service, with a notice if the demo tenant is in use."""
    from graphsvc.client.access import connect, is_demo_active

    settings = load_settings()
    if is_demo_active(settings):
        print_demo_notice()
    return connect(settings)


def require_known_project(client: Client, project: str | None) -> None:
    """Raise an error that lists the known projects if `project` is given and is not one of them."""
    if project and not client.is_known_project(project):
        names = ", ".join(format_single_line(known["name"]) for known in client.projects())
        hint = f"The projects are: {names}." if names else "There are none yet: `graphsvc import PATH` adds logs."
        raise NotFoundError(f"There is no project named {project!r}. {hint}")


def print_demo_notice() -> None:
    print_notice("Using the demo's made-up history. `graphsvc up` returns to your own.")
