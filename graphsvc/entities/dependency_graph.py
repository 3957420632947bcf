"""Builds the DEPENDS_ON graph from declarations and prompt claims, and computes blast radii from it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from unicodedata import normalize

import networkx
from msgspec import Struct
from msgspec.structs import replace

from graphsvc.domain.declarations import DeclaredEntity, DependencyDeclaration, Provenance
from graphsvc.domain.entities import Entity, EntityKind
from graphsvc.entities.models import BlastRadius, Dependency
from graphsvc.entities.name_resolution import NameIndex
from graphsvc.entities.reachability import count_descendants

MAX_NEAREST_DEPENDENTS = 6


class ResolvedDeclaration(Struct, frozen=True, eq=False):
    """A declaration with the `Entity` for each item of `declaration.entities`, in the same order."""

    declaration: DependencyDeclaration
    entities: tuple[Entity, ...]

    def iter_entities(self) -> Iterator[tuple[Entity, DeclaredEntity]]:
        return zip(self.entities, self.declaration.entities, strict=True)


class DependencyGraph(Struct, frozen=True, eq=False):
    edges_by_dependent: dict[Entity, list[Dependency]]
    radii: dict[Entity, BlastRadius]
    dependent_counts: dict[Entity, int]
    """Transitive, with inferred edges. A database also has the dependents of its servers."""


def get_declared_directories(declaration: DependencyDeclaration, project: str) -> dict[Entity, str | None]:
    """Map each typed entity in `declaration` to its source directory, or to None if it has none."""
    typed_entities = (entity for entity in declaration.entities if entity.kind is not EntityKind.OTHER)
    return {
        Entity(entity.kind, entity.name, "", entity.qualifier).assign_project(project): entity.folder
        for entity in typed_entities
    }


def resolve_entities(declaration: DependencyDeclaration, project: str, names: NameIndex) -> tuple[Entity, ...]:
    """Return an `Entity` for each declared one. A name of kind OTHER resolves to a match in `names`, if there is
    one.
    """

    def resolve_entity(kind: EntityKind, name: str, qualifier: str) -> Entity:
        if kind is not EntityKind.OTHER:
            return Entity(kind, name, "", qualifier).assign_project(project)
        return names.resolve_name(name, project) or Entity(kind, normalize("NFC", name), project, qualifier)

    return tuple(resolve_entity(declared.kind, declared.name, declared.qualifier) for declared in declaration.entities)


def build_dependency_graph(
    declarations: Sequence[ResolvedDeclaration],
    claimed_edges: Iterable[Dependency],
    directories: Iterable[tuple[Entity, str]],
    database_servers: Mapping[Entity, Sequence[Entity]],
) -> DependencyGraph:
    edges_by_dependent = _merge_edges(declarations, claimed_edges, database_servers)
    all_edges = [edge for dependent in sorted(edges_by_dependent) for edge in edges_by_dependent[dependent]]
    graph = _ReverseGraph(all_edges, database_servers)
    counts = graph.count_dependents()
    # A workspace root lists its members but does not use them.
    used_edges = [edge for edge in all_edges if not edge.evidence.endswith("(workspace)")]
    used_graph = graph if len(used_edges) == len(all_edges) else _ReverseGraph(used_edges, database_servers)
    radii = used_graph.compute_radii(
        counts if used_graph is graph else used_graph.count_dependents(), dict(directories)
    )
    for resolved in declarations:
        for entity, declared in resolved.iter_entities():
            if (declared.orchestrator or declared.source_file) and entity in radii:
                radii[entity] = replace(
                    radii[entity],
                    orchestrator=declared.orchestrator,
                    container_keys=declared.container_keys,
                    source_file=declared.source_file,
                )
    return DependencyGraph(edges_by_dependent, radii, counts)


def _merge_edges(
    declarations: Sequence[ResolvedDeclaration],
    claimed_edges: Iterable[Dependency],
    database_servers: Mapping[Entity, Sequence[Entity]],
) -> dict[Entity, list[Dependency]]:
    """Group all edges by dependent, without self-loops. Of duplicates, a declared edge is preferred to any other."""
    edges: dict[tuple[Entity, Entity], Dependency] = {}
    for resolved in sorted(
        declarations, key=lambda resolved: (resolved.declaration.provenance, resolved.declaration.id)
    ):
        provenance = resolved.declaration.provenance.value
        for source, target, evidence in resolved.declaration.edges:
            pair = resolved.entities[source], resolved.entities[target]
            edges.setdefault(pair, Dependency(*pair, provenance, evidence))
    for claim in claimed_edges:
        edges.setdefault((claim.dependent, claim.dependency), claim)
    for resolved in declarations:
        for source, target, evidence in resolved.declaration.inferred_edges:
            pair = resolved.entities[source], resolved.entities[target]
            edges.setdefault(pair, Dependency(*pair, Provenance.INFERRED.value, evidence))
    for edge in [edge for edge in edges.values() if edge.dependency in database_servers]:
        for server in database_servers[edge.dependency]:
            evidence = f"{edge.evidence} (database {edge.dependency.name})".lstrip()
            edges.setdefault(
                (edge.dependent, server), Dependency(edge.dependent, server, Provenance.INFERRED.value, evidence)
            )
    edges_by_dependent: dict[Entity, list[Dependency]] = {}
    for (dependent, dependency), edge in edges.items():
        if dependent != dependency:
            edges_by_dependent.setdefault(dependent, []).append(edge)
    return edges_by_dependent


class _ReverseGraph:
    """Has an edge from each entity to each of its direct dependents."""

    def __init__(self, edges: Sequence[Dependency], database_servers: Mapping[Entity, Sequence[Entity]]) -> None:
        self._servers = database_servers
        self._graph: networkx.DiGraph[Entity] = networkx.DiGraph()
        self._graph.add_nodes_from(node for item in database_servers.items() for node in (item[0], *item[1]))
        self._graph.add_edges_from((edge.dependency, edge.dependent) for edge in edges)
        self._inferred_edges = {(e.dependency, e.dependent) for e in edges if e.provenance == Provenance.INFERRED}

    def count_dependents(self) -> dict[Entity, int]:
        """Omit the entities that have none."""
        counts = count_descendants(self._graph)
        counts |= {database: sum(1 for _ in self._iter_dependents(database)) for database in self._servers}
        return {entity: count for entity, count in counts.items() if count}

    def compute_radii(
        self, counts: Mapping[Entity, int], directories: Mapping[Entity, str]
    ) -> dict[Entity, BlastRadius]:
        """Return the radius of each entity in `counts`, except external packages, which no command changes."""
        radii = {}
        for entity, count in counts.items():
            if entity.kind is not EntityKind.PACKAGE or entity in directories:
                nearest = list(islice(self._iter_dependents(entity), MAX_NEAREST_DEPENDENTS))
                radii[entity] = BlastRadius(
                    entity,
                    directories.get(entity),
                    tuple(dependent.name for dependent, _ in nearest),
                    count,
                    inferred=tuple(dependent.name for dependent, is_inferred in nearest if is_inferred),
                    server_keys=tuple(server.key for server in self._servers.get(entity, ())),
                )
        return radii

    def _iter_dependents(self, entity: Entity) -> Iterator[tuple[Entity, bool]]:
        """Yield each dependent, and whether it needs an inferred edge: first those that do not, nearest first."""
        queue = [entity, *self._servers.get(entity, ())]
        visited = set(queue)
        for is_inferred in (False, True):
            for dependency in queue:
                for dependent in self._graph.succ[dependency]:
                    if dependent not in visited and (
                        is_inferred or (dependency, dependent) not in self._inferred_edges
                    ):
                        visited.add(dependent)
                        queue.append(dependent)
                        yield dependent, is_inferred
