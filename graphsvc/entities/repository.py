"""Reads entities and their edges from Neo4j, and builds the derived rows that consolidation writes."""

from collections.abc import Sequence
from functools import lru_cache

import msgspec
from msgspec import Struct

from graphsvc.domain.declarations import Provenance
from graphsvc.domain.entities import Entity
from graphsvc.entities.blast_radius import BlastRadiusIndex
from graphsvc.entities.cooccurrence import Cooccurrence
from graphsvc.entities.dependency_graph import DependencyGraph
from graphsvc.entities.linking import LinkedEpisode
from graphsvc.entities.models import (
    BlastRadius,
    CooccurrenceRecord,
    DependencyLink,
    DependencyPage,
    DependencyPath,
    EdgeEvidence,
    EntityRecord,
    NameMatch,
    Traversal,
)
from graphsvc.entities.name_resolution import is_unambiguous, select_best_matches
from graphsvc.storage.captions import format_entity_caption
from graphsvc.storage.database import Database, Row, Transaction
from graphsvc.storage.derived_writer import RowKind
from graphsvc.storage.properties import build_derived_row, casefold_name, compute_entity_id

# Bounds the edges that one query reads from a hub. If it reaches the bound, the level is queried again.
MAX_EDGES_PER_RESULT = 2
EDGES_PER_DELETION = 20_000
NO_LIMIT = 2**40

ENTITY_ROWS = RowKind("entities", "entities/write_entities", "entities/get_entity_digests")
DEPENDENCY_ROWS = RowKind("links", "entities/write_links", "entities/get_link_digests")

_EXPANSION_QUERIES = {"dependents": "entities/expand_dependents", "dependencies": "entities/expand_dependencies"}


class _Neighbor(Struct, array_like=True):
    """An entity that a breadth-first search reached from the entity `parent_id`."""

    entity: EntityRecord
    parent_id: str
    provenance: Provenance
    evidence: str


class EntityRepository:
    """The entity queries of one tenant. A `project` argument keeps that project's entities and the global ones."""

    def __init__(self, database: Database, tenant: str) -> None:
        self._database = database
        self._tenant = tenant

    def find_by_name(self, name: str, project: str | None) -> list[NameMatch]:
        """Return the best matches among the entities whose key, name or alias is `name`."""
        return self._database.run_read_transaction(lambda transaction: self._match_name(transaction, name, project))

    def search_names(self, substring: str, project: str | None, limit: int) -> list[EntityRecord]:
        """Return the entities whose name contains `substring` in any case: exact matches, then the most referenced."""
        return self._read_entities(
            "entities/search_names", folded_name=casefold_name(substring), project=project, limit=limit
        )

    def list_most_depended_on(self, project: str | None, limit: int, offset: int) -> list[EntityRecord]:
        return self._read_entities("entities/list_most_depended_on", project=project, limit=limit, offset=offset)

    def list_alias_candidates(self, project: str | None) -> list[EntityRecord]:
        """Return every entity except files, tools and make targets."""
        return self._read_entities("entities/list_alias_candidates", project=project)

    def find_paths(self, traversal: Traversal, limit: int) -> list[DependencyPath]:
        """Return up to `limit` shortest paths, nearest first; none if the name is ambiguous.

        It stops within a level, so a smaller `limit` does not give a prefix of the result: see `fetch_page`.
        """

        def search_graph(transaction: Transaction) -> list[DependencyPath]:
            roots = self._find_roots(transaction, traversal)[1]
            reached = self._search(transaction, traversal, roots, limit)
            return _build_paths(roots, reached, list(reached))

        return self._database.run_read_transaction(search_graph)

    def fetch_page(self, traversal: Traversal, limit: int, offset: int) -> DependencyPage:
        """Search the whole graph, and return a slice of the result in order of depth and key."""

        def search_graph(transaction: Transaction) -> DependencyPage:
            matches, roots = self._find_roots(transaction, traversal)
            reached = self._search(transaction, traversal, roots, NO_LIMIT)
            ids = list(reached)[offset : offset + limit]
            entities = {root.id: root for root in roots} | {key: item.entity for key, item in reached.items()}
            links = self._read_links(transaction, traversal, ids, entities) if ids else {}
            return DependencyPage(matches, roots, len(reached), _build_paths(roots, reached, ids), links)

        return self._database.run_read_transaction(search_graph)

    def list_cooccurrences(self, entity_ids: Sequence[str]) -> dict[str, list[CooccurrenceRecord]]:
        """Return the MENTIONS edges of each entity, highest count first."""
        return self._read_by_id("entities/list_cooccurrences", list[CooccurrenceRecord], entity_ids)

    def list_cluster_ids(self, entity_ids: Sequence[str], limit: int) -> dict[str, list[str]]:
        """Return, for each entity, the clusters that access it in at least two traces, most traces first."""
        return self._read_by_id("entities/list_cluster_ids", list[str], entity_ids, limit=limit)

    def list_skill_names(self, entity_ids: Sequence[str]) -> dict[str, list[str]]:
        """Return, for each entity, the active skills that access it."""
        return self._read_by_id("entities/list_skill_names", list[str], entity_ids)

    def list_episode_entities(self, episode_ids: Sequence[str]) -> dict[str, list[EntityRecord]]:
        return self._read_by_id("entities/list_episode_entities", list[EntityRecord], episode_ids)

    def load_blast_radius_index(self) -> BlastRadiusIndex:
        rows = self._database.read("entities/list_blast_radii", tenant=self._tenant)
        aliases = {msgspec.convert(row["radius"], BlastRadius): row["aliases"] for row in rows}
        return BlastRadiusIndex(aliases.keys(), {radius.entity: names for radius, names in aliases.items() if names})

    def get_episode_projects(self, episode_ids: Sequence[str]) -> dict[str, str]:
        return self._read_by_id("entities/get_episode_projects", str, episode_ids) if episode_ids else {}

    def list_dependent_ids(self) -> list[str]:
        """Return the ids of the entities that have a DEPENDS_ON edge."""
        return list(self._database.read("entities/list_dependent_ids", tenant=self._tenant)[0]["ids"])

    def count_entities_and_mentions(self) -> tuple[int, int]:
        [row] = self._database.read("entities/count_graph", tenant=self._tenant)
        return row["entity_count"], row["mention_count"]

    def delete_mentions(self) -> None:
        deleted_count = EDGES_PER_DELETION
        while deleted_count == EDGES_PER_DELETION:
            [row] = self._database.write("entities/delete_all_mentions", tenant=self._tenant, limit=EDGES_PER_DELETION)
            deleted_count = row["deleted_count"]

    def _match_name(self, transaction: Transaction, name: str, project: str | None) -> list[NameMatch]:
        name = name.strip()
        rows = transaction.run(
            "entities/find_by_name",
            tenant=self._tenant,
            id=compute_entity_id(name),
            folded_name=casefold_name(name),
            project=project,
        )
        return select_best_matches(name, [msgspec.convert(row["entity"], NameMatch) for row in rows])

    def _find_roots(self, transaction: Transaction, traversal: Traversal) -> tuple[list[NameMatch], list[EntityRecord]]:
        """Return the `matches` and the `roots` of a `DependencyPage`."""
        matches = self._match_name(transaction, traversal.name, traversal.project)
        if not is_unambiguous(matches):
            return matches, []
        server_keys = matches[0].server_keys if traversal.direction == "dependents" else None
        servers = (server for key in server_keys or () for server in self._match_name(transaction, key, None))
        return matches, [*matches, *servers]

    def _search(
        self, transaction: Transaction, traversal: Traversal, roots: list[EntityRecord], limit: int
    ) -> dict[str, _Neighbor]:
        """Return up to `limit` entities by id, from a breadth-first search with each level sorted by key."""
        reached: dict[str, _Neighbor] = {}
        root_ids = frontier = [root.id for root in roots]
        depth = 0
        while frontier and len(reached) < limit and (traversal.max_depth is None or depth < traversal.max_depth):
            level = self._read_level(transaction, traversal, frontier, [*root_ids, *reached], limit - len(reached))
            reached |= {item.entity.id: item for item in sorted(level, key=lambda item: item.entity.key)}
            frontier, depth = [item.entity.id for item in level], depth + 1
        return reached

    def _read_links(
        self, transaction: Transaction, traversal: Traversal, ids: list[str], entities: dict[str, EntityRecord]
    ) -> dict[str, list[DependencyLink]]:
        """Return the edges by which `traversal` can reach each of `ids` from `entities`, nearest first."""
        is_outgoing, indexes = traversal.direction == "dependents", {key: index for index, key in enumerate(entities)}
        rows = transaction.run(
            "entities/list_links",
            tenant=self._tenant,
            ids=ids,
            other_ids=list(entities),
            is_outgoing=is_outgoing,
            includes_inferred=traversal.includes_inferred,
        )
        links: dict[str, list[DependencyLink]] = {key: [] for key in ids}
        for row in rows:
            for other_id, provenance, evidence in sorted(row["edges"], key=lambda edge: indexes[edge[0]]):
                entity, other = entities[row["id"]], entities[other_id]
                dependent, dependency = (entity, other) if is_outgoing else (other, entity)
                links[entity.id].append(DependencyLink(Provenance(provenance), evidence, dependent, dependency))
        return links

    def _read_level(
        self, transaction: Transaction, traversal: Traversal, frontier: list[str], visited_ids: list[str], limit: int
    ) -> list[_Neighbor]:
        """Return up to `limit` neighbors of the entities in `frontier` that are not in `visited_ids`."""
        level: list[_Neighbor] = []
        while remaining_count := limit - len(level):
            max_edges = MAX_EDGES_PER_RESULT * remaining_count
            (row,) = transaction.run(
                _EXPANSION_QUERIES[traversal.direction],
                tenant=self._tenant,
                includes_inferred=traversal.includes_inferred,
                frontier=frontier,
                visited_ids=visited_ids + [neighbor.entity.id for neighbor in level],
                limit=remaining_count,
                max_edges=max_edges,
            )
            level += msgspec.convert(row["neighbors"], list[_Neighbor])
            if row["edge_count"] < max_edges:
                break
        return level

    def _read_entities(self, query: str, **parameters: object) -> list[EntityRecord]:
        rows = self._database.read(query, tenant=self._tenant, **parameters)
        return [msgspec.convert(row["entity"], EntityRecord) for row in rows]

    def _read_by_id[T](self, query: str, value_type: type[T], ids: Sequence[str], **parameters: object) -> dict[str, T]:
        """Run one query for all `ids`. An id that has no node is missing from the result."""
        rows = self._database.read(query, tenant=self._tenant, ids=list(ids), **parameters)
        return {row["id"]: msgspec.convert(row["value"], value_type) for row in rows}


def _build_paths(roots: list[EntityRecord], reached: dict[str, _Neighbor], ids: list[str]) -> list[DependencyPath]:
    """Return the path from one of `roots` to each of `ids`."""
    roots_by_id, paths = {root.id: root for root in roots}, []
    for entity_id in ids:
        chain = [reached[entity_id]]
        while chain[-1].parent_id in reached:
            chain.append(reached[chain[-1].parent_id])
        chain.reverse()
        entities = [roots_by_id[chain[0].parent_id], *(item.entity for item in chain)]
        paths.append(DependencyPath(entities, [EdgeEvidence(item.provenance, item.evidence) for item in chain]))
    return paths


def encode_radius(radius: BlastRadius) -> Row:
    return {
        "affected_dependents": radius.count,
        "inferred_dependents": radius.inferred or None,
        "server_keys": radius.server_keys or None,
        "source_file": radius.source_file,
        "nearest_dependents": radius.nearest,
        "source_directory": radius.folder,
        "is_routinely_changed": radius.is_routinely_changed,
        "orchestrator": radius.orchestrator and radius.orchestrator.value,
        "container_keys": radius.container_keys or None,
    }


def build_entity_row(
    entity: Entity,
    episode_count: int,
    dependent_count: int | None,
    radius: BlastRadius | None,
    aliases: tuple[str, ...],
) -> Row:
    properties = {
        "key": entity.key,
        "name": entity.name,
        "caption": format_entity_caption(entity),
        "folded_name": casefold_name(entity.name),
        "kind": entity.kind.value,
        "project": entity.project or None,
        "qualifier": entity.qualifier or None,
        "episodes": episode_count,
        "aliases": [casefold_name(name) for name in aliases] or None,
        "has_aliases": bool(aliases) or None,
        "dependents": dependent_count,
        **(encode_radius(radius) if radius else {}),
    }
    properties = {name: value for name, value in properties.items() if value is not None}
    return build_derived_row(get_entity_node_id(entity), properties=properties, label=entity.kind.value.title())


def build_dependency_rows(graph: DependencyGraph) -> list[Row]:
    return [
        build_derived_row(
            get_entity_node_id(entity),
            depends_on=[
                {"id": get_entity_node_id(edge.dependency), "provenance": edge.provenance, "evidence": edge.evidence}
                for edge in edges
            ],
        )
        for entity, edges in graph.edges_by_dependent.items()
    ]


def build_mention_row(entity_id: str, other_id: str, cooccurrence: Cooccurrence) -> Row:
    episode_ids = [episode_id for _, episode_id in cooccurrence.episodes]
    return {"id": entity_id, "other": other_id, "count": cooccurrence.count, "episodes": episode_ids}


def build_reference_row(episode: LinkedEpisode) -> Row:
    return {"id": episode.id, "entities": list(map(get_entity_node_id, episode.entities))}


@lru_cache(maxsize=50_000)
def get_entity_node_id(entity: Entity) -> str:
    return compute_entity_id(entity.key)
