"""Builds dependency declarations without scanning files."""

from graphsvc.domain.declarations import DeclaredEntity, DependencyDeclaration, Provenance
from graphsvc.domain.entities import EntityKind


def build_declaration(*edges, kind=EntityKind.SERVICE, file="compose.yaml", directories=None, **fields):
    """Each edge is "dependent dependency". `name#2` has the qualifier 2. `fields` go to the declaration."""
    names = list(dict.fromkeys(name for edge in edges for name in edge.split()))
    entities = tuple(DeclaredEntity(kind, *name.partition("#")[::2], (directories or {}).get(name)) for name in names)
    indexed_edges = tuple((*map(names.index, edge.split()), f"{file}:{line}") for line, edge in enumerate(edges, 1))
    return DependencyDeclaration(
        **{"source": file, "project": "shop"} | fields,
        provenance=Provenance.DECLARED,
        entities=entities,
        edges=indexed_edges,
    )
