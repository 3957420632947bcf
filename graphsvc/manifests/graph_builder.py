"""Collects the nodes, edges and errors that the manifest readers find during a scan."""

import posixpath
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from graphsvc.domain.entities import EntityKind
from graphsvc.manifests.files import ManifestError
from graphsvc.manifests.located_documents import LocatedString


class Node(NamedTuple):
    """An entity as a reader sees it, before equivalent nodes are merged and qualifiers are assigned."""

    kind: EntityKind
    name: str
    ecosystem: str
    location: str = ""
    """Where it is defined: a directory, a namespace or an entry in a lock file."""
    version: str | None = None
    """None for a local node. Empty for an external package of unknown version."""

    def find_nearest(self, nodes: list[Node]) -> Node | None:
        """Return the item of `nodes` whose location shares the longest path prefix with this one."""
        return max(nodes, key=lambda node: len(posixpath.commonpath([self.location, node.location])), default=None)


def create_local_package(ecosystem: str, name: str, directory: str) -> Node:
    return Node(EntityKind.PACKAGE, str(name), ecosystem, directory)


def create_external_package(ecosystem: str, name: str, version: str = "", location: str = "") -> Node:
    return Node(EntityKind.PACKAGE, str(name), ecosystem, location, str(version))


class GraphBuilder:
    def __init__(self) -> None:
        self.nodes: list[tuple[Node, str | None]] = []
        self.edges: list[tuple[Node, Node, str]] = []
        self.inferred_edges: list[tuple[Node, Node, str]] = []
        self.databases: dict[Node, set[str]] = {}
        self.source_files: dict[Node, str] = {}
        self.container_keys: dict[Node, set[str]] = {}
        self.errors: dict[str, ManifestError] = {}

    def add_node(self, node: Node, directory: str | None = None) -> Node:
        """Record and return `node`. `directory` is its source directory, if it has one in the checkout."""
        self.nodes.append((node, directory))
        return node

    def add_edge(
        self,
        dependent: Node,
        dependency: Node,
        source: LocatedString,
        annotation: str = "",
        *,
        is_inferred: bool = False,
    ) -> None:
        """Record an edge whose evidence is the file and line of `source`, followed by `annotation`."""
        (self.inferred_edges if is_inferred else self.edges).append(
            (dependent, dependency, f"{source.path}:{source.line}" + (f" ({annotation})" if annotation else ""))
        )

    @contextmanager
    def catch_errors(self, path: str) -> Iterator[None]:
        """If the block fails to parse `path`, record the error and roll back its nodes and edges, so that the scan
        continues.
        """
        node_count, edge_count = len(self.nodes), len(self.edges)
        try:
            yield
        except (ManifestError, RecursionError) as error:
            del self.nodes[node_count:], self.edges[edge_count:]
            cause = error if isinstance(error, ManifestError) else ManifestError(path, 1, "nested too deeply")
            self.errors.setdefault(cause.path, cause)
            self.errors.setdefault(path, ManifestError(path, 1, f"needs {cause.path}, which could not be read"))
