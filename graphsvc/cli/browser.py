"""The `browser` and `open` commands, which open Neo4j Browser and the workbench in a web browser."""

from typing import TYPE_CHECKING

import typer

from graphsvc.cli.common import AsJson, load_settings, open_client
from graphsvc.cli.decisions import get_username, may_decide
from graphsvc.cli.output import print_json, print_line, print_notice
from graphsvc.domain.errors import ForbiddenError, UnavailableError

if TYPE_CHECKING:
    from graphsvc.config.settings import Settings

commands = typer.Typer()


@commands.command()
def browser(as_json: AsJson = False) -> None:
    """Explore the graph in Neo4j Browser. For the owner alone."""
    import webbrowser

    from graphsvc.neo4j_server import ManagedNeo4j

    settings = load_settings()
    _require_owner(settings)
    if settings.neo4j is not None:
        raise UnavailableError("GRAPHSVC_NEO4J_URI names a Neo4j that graphsvc does not manage. Use its own Browser.")
    server = ManagedNeo4j(settings)
    url, access = server.get_browser_url(), server.get_access_if_ready()
    if not (url and access):
        raise UnavailableError(f"No Neo4j is answering for {settings.home}. Run `graphsvc up`.")
    if as_json:
        print_json({"url": url, "uri": access.uri, "user": access.user, "password": access.password})
        return
    print_line(f"Neo4j Browser: {url}\nUser:          {access.user}\nPassword:      {access.password}")
    print_line("Paste the password to sign in. It opens every tenant, and Browser remembers it.")
    if not webbrowser.open(url):
        print_notice("No web browser could be opened. Open the address above on this machine.")


@commands.command(name="open")
def open_workbench(as_json: AsJson = False) -> None:
    """Open the workbench in your browser, signed in."""
    import webbrowser

    with open_client() as client:
        url = client.sign_in_link(by=get_username(), read_only=not may_decide())
    if not may_decide():
        print_notice("This link is read-only. To decide, run `graphsvc open` at a terminal or set GRAPHSVC_TOKEN.")
    if as_json:
        print_json({"url": url})
    else:
        print_line(f"This link signs you in. It works once, within five minutes:\n{url}")
        webbrowser.open(url)


def _require_owner(settings: Settings) -> None:
    """Raise `ForbiddenError` if GRAPHSVC_URL or GRAPHSVC_TOKEN is set to anything but this home's own value."""
    for variable, value, file in (
        ("GRAPHSVC_URL", settings.url and settings.url.rstrip("/"), settings.address_file),
        ("GRAPHSVC_TOKEN", settings.token, settings.owner_token_file),
    ):
        if value and not (file.exists() and file.read_text(encoding="utf-8").strip() == value):
            raise ForbiddenError(
                f"Neo4j Browser shows every tenant, so only the owner of {settings.home} may open it, "
                f"and {variable} is not the owner's."
            )
