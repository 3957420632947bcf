"""The dependencies that the manifests of one checkout, or one edge list, declare."""

from enum import StrEnum

from msgspec import Struct

from graphsvc.domain.entities import EntityKind, Orchestrator
from graphsvc.domain.ids import compute_content_id
from graphsvc.domain.sessions import Name


class Provenance(StrEnum):
    DECLARED = "declared"
    """Read from a manifest."""
    STATED = "stated"
    """Given in a GraphQL mutation or an edge list."""
    REQUEST = "request"
    """Extracted from a user's prompt."""
    INFERRED = "inferred"
    """Implied by an address in a service's settings. No manifest declares it."""


class DeclaredEntity(Struct, frozen=True, array_like=True, omit_defaults=True):
    kind: EntityKind
    """`OTHER` refers to the project's existing entity with this name or key, of any kind."""
    name: Name
    qualifier: str = ""
    """Distinguishes equal names: a package's version, or the directory of a nested Makefile or Compose file."""
    folder: str | None = None
    """The directory of its source code, relative to the top of the checkout."""
    orchestrator: Orchestrator | None = None
    container_keys: tuple[str, ...] = ()
    """`compute_container_key` of each name that Compose gives its containers, without a replica number, and
    `compute_database_key` of each database that it holds."""
    databases: tuple[Name, ...] = ()
    """The databases that it holds, except those whose names come from an environment file."""
    source_file: str | None = None
    """The path, relative to the top of the checkout, of a make prerequisite that no rule builds."""


def compute_container_key(name: str) -> str:
    """A container's name is stored as a hash, because it can contain a value from `.env`."""
    return compute_content_id("container", name.lower())


def compute_database_key(name: str) -> str:
    return compute_content_id("database", name.lower())


DeclaredEdge = tuple[int, int, str]
"""The indexes in `entities` of the dependent and its dependency, and the evidence: `path:line` and an optional note."""


class DeclarationOrigin(Struct, frozen=True):
    """Identifies a scanned directory or an edge list, across the work trees and clones of its repository."""

    root: str
    """The main directory of the clone or, outside a repository, the scanned directory or the list's parent."""
    relative_path: str
    remote: Name | None = None

    def matches(self, other: DeclarationOrigin) -> bool:
        is_same_repository = self.root == other.root or (self.remote is not None and self.remote == other.remote)
        return is_same_repository and self.relative_path == other.relative_path


class DependencyDeclaration(Struct, frozen=True, eq=False, tag="declaration"):
    """Replaces the project's earlier declaration from the same `origin` or, without one, the same `source`."""

    source: Name
    provenance: Provenance
    entities: tuple[DeclaredEntity, ...]
    edges: tuple[DeclaredEdge, ...]
    project: Name | None = None
    """If it is None, the service finds it from `checkout`, or else takes `default_project`."""
    default_project: Name | None = None
    checkout: str | None = None
    unreadable: tuple[str, ...] = ()
    """The manifests that could not be read. Their previously stored edges are kept."""
    origin: DeclarationOrigin | None = None
    inferred_edges: tuple[DeclaredEdge, ...] = ()
    """Edges with the provenance `INFERRED`."""

    @property
    def id(self) -> str:
        origin = [self.origin] if self.origin else []
        return compute_content_id("declaration", self.project, self.provenance, self.source, *origin)

    @property
    def summary(self) -> str:
        return f"{len(self.edges)} dependencies from {self.source}"
