"""The `token` command group: create, list and revoke access tokens."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from graphsvc.cli.common import AsJson, load_settings
from graphsvc.cli.output import print_json, print_line

if TYPE_CHECKING:
    from graphsvc.client import Client

commands = typer.Typer(help="Give others access to the service, or take it away.", no_args_is_help=True)


class GrantedRole(StrEnum):
    AGENT = "agent"
    REVIEWER = "reviewer"


@commands.command()
def create(
    tenant: Annotated[str, typer.Option(metavar="NAME", help="Created if it is new.")],
    role: Annotated[GrantedRole, typer.Option(case_sensitive=False, help="What the token may do.")],
    label: Annotated[str | None, typer.Option(metavar="TEXT", help="Who or what it is for.")] = None,
) -> None:
    """Print a new token. For the service's owner."""
    with _open_owner_client() as client:
        print_line(client.create_token(tenant, role.name, label))


@commands.command("list")
def list_tokens(
    tenant: Annotated[str | None, typer.Option(metavar="NAME", help="Only this tenant's.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the tokens by their ids. For the service's owner."""
    with _open_owner_client() as client:
        tokens = client.tokens(tenant)
    if as_json:
        print_json(tokens)
        return
    if not tokens:
        print_line("That tenant has no tokens.")
        return
    rows = [("Id", "Tenant", "Role", "Created", "Revoked", "Label")]
    for token in tokens:
        created, revoked = (token["createdAt"] or "-")[:10], (token["revokedAt"] or "-")[:10]
        rows.append((token["id"], token["tenant"], token["role"].lower(), created, revoked, token["label"] or ""))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print_line("  ".join(map(str.ljust, row, widths, strict=False)).rstrip())


@commands.command()
def revoke(token_id: Annotated[str, typer.Argument(metavar="ID", help="As `token list` prints it.")]) -> None:
    """End a token and its workbench sign-ins for good. For the service's owner."""
    with _open_owner_client() as client:
        client.revoke_token(token_id)
    print_line(f"Revoked {token_id}.")


def _open_owner_client() -> Client:
    from graphsvc.client.access import connect_outside_demo

    return connect_outside_demo(load_settings())
