"""The entry point of a scan: runs the reader of each ecosystem over a checkout."""

from dataclasses import dataclass

from graphsvc.domain.declarations import DeclaredEdge, DeclaredEntity
from graphsvc.manifests import cargo, compose, go, kubernetes, npm, python
from graphsvc.manifests.entity_keys import build_entities_and_edges
from graphsvc.manifests.files import FileTree, ManifestError
from graphsvc.manifests.graph_builder import GraphBuilder
from graphsvc.manifests.make import targets


@dataclass(frozen=True)
class ScanResult:
    entities: tuple[DeclaredEntity, ...]
    edges: tuple[DeclaredEdge, ...]
    inferred_edges: tuple[DeclaredEdge, ...]
    errors: tuple[ManifestError, ...]


def scan_manifests(files: FileTree) -> ScanResult:
    """Return the dependency graph that `files` declare, and an error for each manifest that could not be parsed."""
    builder = GraphBuilder()
    for ecosystem in (compose, kubernetes, npm, python, cargo, go, targets):
        ecosystem.read(files, builder)
    return ScanResult(*build_entities_and_edges(builder), tuple(builder.errors.values()))
