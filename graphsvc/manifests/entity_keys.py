"""Converts the collected nodes to declared entities, adding a qualifier where two of one kind share a name."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence

from graphsvc.domain.declarations import DeclaredEdge, DeclaredEntity
from graphsvc.domain.entities import EntityKind, Orchestrator
from graphsvc.domain.sessions import MAX_NAME_LENGTH
from graphsvc.manifests.graph_builder import GraphBuilder, Node
from graphsvc.safety import redact

# Any other version string is a URL, which may contain credentials.
_PLAIN_VERSION = re.compile(r"[\w.+!-]{1,80}")


type Edges = tuple[DeclaredEdge, ...]


def build_entities_and_edges(builder: GraphBuilder) -> tuple[tuple[DeclaredEntity, ...], Edges, Edges]:
    """Return the distinct entities, and the declared and the inferred edges as indexes into them."""
    directories = {node: directory for node, directory in reversed(builder.nodes) if directory is not None}
    all_nodes = [node for node, _ in builder.nodes] + [node for edge in builder.edges for node in edge[:2]]
    dependencies: dict[Node, list[Node]] = {node: [] for node in dict.fromkeys(all_nodes) if _is_storable(node)}
    for dependent, dependency, _ in builder.edges:
        if dependent in dependencies and dependency in dependencies:
            dependencies[dependent].append(dependency)

    indexes = _partition_equivalent_nodes(dependencies)
    nodes_by_name: dict[tuple[EntityKind, str], dict[int, Node]] = defaultdict(dict)
    for node, index in indexes.items():
        nodes_by_name[node.kind, node.name].setdefault(index, node)
    entities = {
        indexes[node]: DeclaredEntity(
            node.kind,
            node.name,
            qualifier,
            directories.get(node),
            Orchestrator(node.ecosystem) if node.ecosystem in Orchestrator else None,
            tuple(sorted(builder.container_keys.get(node, ()))),
            tuple(sorted(builder.databases.get(node, ()))),
            builder.source_files.get(node),
        )
        for group in nodes_by_name.values()
        for node, qualifier in _assign_qualifiers(list(group.values()))
    }
    edges, inferred_edges = (_index_edges(edges, indexes) for edges in (builder.edges, builder.inferred_edges))
    declared_pairs = {edge[:2] for edge in edges}
    inferred_edges = tuple(edge for edge in inferred_edges if edge[:2] not in declared_pairs)
    return tuple(entities[index] for index in range(len(entities))), edges, inferred_edges


def _index_edges(edges: Sequence[tuple[Node, Node, str]], indexes: Mapping[Node, int]) -> Edges:
    """Omit self-loops and nodes that are not in `indexes`. A duplicate edge keeps its first evidence."""
    evidence_by_edge: dict[tuple[int, int], str] = {}
    for dependent, dependency, evidence in edges:
        if dependent in indexes and dependency in indexes:
            evidence_by_edge.setdefault((indexes[dependent], indexes[dependency]), evidence)
    return tuple(
        (source, target, evidence) for (source, target), evidence in evidence_by_edge.items() if source != target
    )


def _is_storable(node: Node) -> bool:
    name = node.name
    # Only a make target's name is expanded from variables, which may contain secrets.
    is_secret = node.kind is EntityKind.TARGET and redact(name) != name
    return 0 < len(name) <= MAX_NAME_LENGTH and name.isprintable() and not is_secret


def _partition_equivalent_nodes(dependencies: Mapping[Node, Sequence[Node]]) -> dict[Node, int]:
    """Assign each node an index by partition refinement.

    Copies of one package version share an index unless their dependencies resolve differently.
    """
    indexes = _assign_indexes(
        {node: node if node.version is None else node._replace(location="") for node in dependencies}
    )
    while True:
        refined = _assign_indexes(
            {
                node: (indexes[node], frozenset(indexes[dependency] for dependency in dependencies[node]))
                for node in dependencies
            }
        )
        if refined == indexes:
            return indexes
        indexes = refined


def _assign_indexes(labels: Mapping[Node, Hashable]) -> dict[Node, int]:
    """Number the distinct `labels` in order of appearance, and return each node's number."""
    index_by_label: dict[Hashable, int] = {}
    return {node: index_by_label.setdefault(label, len(index_by_label)) for node, label in labels.items()}


def _assign_qualifiers(nodes: list[Node]) -> Iterator[tuple[Node, str]]:
    """Yield a distinct qualifier for each of the same-named `nodes`. The shallowest local one gets an empty
    qualifier.
    """
    nodes.sort(key=_compute_precedence)
    has_unique_first = len(nodes) == 1 or _compute_precedence(nodes[0]) < _compute_precedence(nodes[1])
    qualifier_counts: Counter[str] = Counter()
    for node in nodes:
        if node.kind is EntityKind.TARGET:
            qualifier = node.location
        elif has_unique_first and node is nodes[0]:
            qualifier = ""
        elif node.version is None:
            qualifier = node.location or node.ecosystem
        else:
            qualifier = node.version if _PLAIN_VERSION.fullmatch(node.version) else node.ecosystem
        qualifier_counts[qualifier] += 1
        yield node, qualifier if qualifier_counts[qualifier] == 1 else f"{qualifier}~{qualifier_counts[qualifier]}"


def _compute_precedence(node: Node) -> tuple[bool, bool, int]:
    """Sort key: local before external, Kubernetes after other ecosystems, then by directory depth."""
    if node.version is not None:
        return True, True, 0
    return False, node.ecosystem == "kubernetes", node.location.count("/") + bool(node.location)
