"""Renders the result of a dependents query as a text tree or as a Mermaid diagram."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

from graphsvc.cli.output import format_single_line

if TYPE_CHECKING:
    from graphsvc.client.entities import DependencyEdge, DependencyLink, Dependent, Entity


def render_tree(dependents: Sequence[Dependent], links: Sequence[DependencyLink], inverse: bool) -> Iterator[str]:
    """Yield the lines of one tree for each queried entity, and then the procedures that use any entity in them.

    An entity is under the previous one of its shortest path, and its line names its other `links`."""
    other_ends: dict[str, list[tuple[Entity, DependencyLink]]] = defaultdict(list)
    for link in links:
        entity, other = (link["dependency"], link["dependent"]) if inverse else (link["dependent"], link["dependency"])
        other_ends[entity["key"]].append((other, link))
    # On a later page, a path also supplies the ancestors that were on earlier pages.
    children: dict[str, dict[str, str]] = defaultdict(dict)
    for dependent in dependents:
        for (parent, entity), edge in zip(pairwise(dependent["path"]), dependent["edges"], strict=True):
            if entity["key"] not in children[parent["key"]]:
                others = [(other, link) for other, link in other_ends[entity["key"]] if other["key"] != parent["key"]]
                suffix = ", ".join(f"{other['name']} ({_format_evidence(link)})" for other, link in others)
                label = f"{entity['name']} ({entity['kind'].lower()}; {_format_evidence(edge)})"
                children[parent["key"]][entity["key"]] = f"{label}, also via {suffix}" if suffix else label
    for root_key in dict.fromkeys(dependent["path"][0]["key"] for dependent in dependents):
        yield format_single_line(root_key)
        yield from _render_branches(root_key, children)
    procedure_titles = {
        procedure["id"]: procedure["title"]
        for dependent in dependents
        for entity in dependent["path"]
        for procedure in entity["procedures"]
    }
    if procedure_titles:
        yield "\nProcedures that touch these:"
        for procedure_id, title in procedure_titles.items():
            yield f"  {procedure_id} {format_single_line(title)}"


def render_mermaid(links: Sequence[DependencyLink]) -> Iterator[str]:
    """Yield the lines of a flowchart in which each arrow points from a dependent to its dependency.

    An inferred edge is dotted."""
    names = {entity["key"]: entity["name"] for link in links for entity in (link["dependency"], link["dependent"])}
    node_ids = {key: f"n{index}" for index, key in enumerate(names)}
    yield "flowchart BT"
    for key, name in names.items():
        # Character references keep a name from being parsed as Mermaid or HTML.
        label = re.sub(r"[^\w .@/-]", lambda match: f"#{ord(match[0])};", name)
        yield f'    {node_ids[key]}["{label}"]'
    for link in links:
        arrow = "-.->" if link["provenance"] == "INFERRED" else "-->"
        yield f"    {node_ids[link['dependent']['key']]} {arrow} {node_ids[link['dependency']['key']]}"


def _format_evidence(edge: DependencyEdge) -> str:
    if edge["provenance"] == "INFERRED":
        return f"inferred from {edge['evidence']}"
    return edge["evidence"] or edge["provenance"].lower()


def _render_branches(root_key: str, children: dict[str, dict[str, str]]) -> Iterator[str]:
    """Yield a line for each descendant, depth first. Iterative, because a chain can exceed the recursion limit."""
    stack: list[tuple[str, str, str, bool]] = []

    def push_children(key: str, indent: str) -> None:
        stack.extend((*child, indent, index == 0) for index, child in enumerate(reversed(children[key].items())))

    push_children(root_key, "")
    while stack:
        key, label, indent, is_last = stack.pop()
        yield f"{indent}{'└── ' if is_last else '├── '}{format_single_line(label)}"
        push_children(key, indent + ("    " if is_last else "│   "))
