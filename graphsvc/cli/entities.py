"""The `dependents`, `entities` and `alias` commands, which query and edit the dependency graph."""

from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from graphsvc.cli.common import AsJson, ProjectFilter, RowLimit, open_client, require_known_project
from graphsvc.cli.decisions import open_decision_client
from graphsvc.cli.entities_formatting import render_mermaid, render_tree
from graphsvc.cli.output import format_count, format_single_line, print_json, print_line, print_notice

if TYPE_CHECKING:
    from graphsvc.client.entities import DependencyPage, Entity

commands = typer.Typer()


@commands.command()
def dependents(
    entity: Annotated[str, typer.Argument(metavar="ENTITY", help="A name or a key.")],
    project: ProjectFilter = None,
    inverse: Annotated[bool, typer.Option("--inverse", help="Show what it depends on instead.")] = False,
    max_depth: Annotated[int | None, typer.Option(min=1, help="The most links to follow.")] = None,
    inferred: Annotated[bool, typer.Option("--inferred", help="Also follow edges inferred from settings.")] = False,
    limit: RowLimit = 100,
    offset: Annotated[int, typer.Option(min=0, help="How many rows to skip.")] = 0,
    as_mermaid: Annotated[bool, typer.Option("--mermaid", help="Print a Mermaid diagram.")] = False,
    as_json: AsJson = False,
) -> None:
    """Draw all that depends on a service, package or file."""
    with open_client() as client:
        require_known_project(client, project)
        fetch_page = partial(
            client.fetch_dependency_page, entity, project=project, max_depth=max_depth, inverse=inverse
        )
        page = fetch_page(include_inferred=inferred, first=limit, offset=offset)
        results, total_count = page["nodes"], page["totalCount"]
        omitted_count = 0 if inferred else fetch_page(include_inferred=True, first=0)["totalCount"] - total_count
        if not total_count:
            print_notice(
                _describe_empty_result(
                    entity, page, page["matches"] or client.entities(entity, project=project), inverse
                )
            )
    for server in page["roots"][len(page["matches"]) :]:
        print_notice(format_single_line(f"{page['roots'][0]['key']} is in {server['key']}."))
    if as_json:
        print_json(results)
    elif results:
        print_line(
            "\n".join(render_mermaid(page["links"]) if as_mermaid else render_tree(results, page["links"], inverse))
        )
    if len(results) < total_count:
        rows = (
            f"Showing {offset + 1:,} to {offset + len(results):,}" if results else f"--offset {offset} is past the last"
        )
        next_page = f" For more, add --offset {offset + limit}." if offset + limit < total_count else ""
        print_notice(f"{rows} of {total_count:,}.{next_page}")
    if omitted_count:
        print_notice(f"{omitted_count:,} more may be affected, by edges inferred from settings: add --inferred.")


@commands.command()
def entities(
    name: Annotated[str, typer.Argument(metavar="[NAME]", help="All or part of a name.")] = "",
    project: ProjectFilter = None,
    limit: RowLimit = 30,
    as_json: AsJson = False,
) -> None:
    """List entities and their keys, most mentioned first."""
    with open_client() as client:
        require_known_project(client, project)
        matches = client.entities(name, project=project, first=limit)
    if as_json:
        print_json(matches)
        return
    print_line("Episodes  Dependents  Key" if matches else "None.")
    for entity in matches:
        print_line(f"{entity['episodes']:>8}  {entity['dependentCount']:>10}  {format_single_line(entity['key'])}")


@commands.command()
def alias(
    source: Annotated[str | None, typer.Argument(metavar="[KEY]", help="The entity that goes.")] = None,
    target: Annotated[
        str | None, typer.Argument(metavar="[SAME_AS]", help="The one that stays; none undoes it.")
    ] = None,
    project: ProjectFilter = None,
    as_json: AsJson = False,
) -> None:
    """Confirm that two entities are one, or list those that may be."""
    with open_decision_client() if source else open_client() as client:
        if source:
            client.confirm_alias(source, target)
            print_line(format_single_line(f"{source} is now {target or 'its own entity'}."))
            return
        require_known_project(client, project)
        groups = client.alias_suggestions(project=project)
    if as_json:
        print_json(groups)
        return
    for group in groups:
        print_line(format_single_line(" may be ".join(entity["key"] for entity in group)))
    if not groups:
        print_line("No suggestions.")


def _describe_empty_result(query: str, page: DependencyPage, matches: list[Entity], inverse: bool) -> str:
    """Explain why `dependents` found nothing: `query` is unknown, has no edges, or is ambiguous among `matches`."""
    if not matches:
        return f"Nothing is called {query}."
    if page["roots"]:
        key = format_single_line(page["roots"][0]["key"])
        return f"{key} is not known to depend on anything." if inverse else f"Nothing is known to depend on {key}."
    return f"{query} could mean:" + "".join(
        f"\n  {format_single_line(entity['key'])} ({format_count(entity['dependentCount'], 'dependent')})"
        for entity in matches
    )
