"""Resolves what was stated about entities: declarations, claims in prompts, extractors' mentions and aliases."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping

from msgspec import Struct
from msgspec.structs import replace

from graphsvc.domain.declarations import DependencyDeclaration, Provenance
from graphsvc.domain.entities import Entity, EntityKind
from graphsvc.domain.ids import resolve_alias
from graphsvc.domain.statements import Statement
from graphsvc.entities.database_servers import find_database_servers
from graphsvc.entities.dependency_graph import (
    DependencyGraph,
    ResolvedDeclaration,
    build_dependency_graph,
    get_declared_directories,
    resolve_entities,
)
from graphsvc.entities.models import Alias, DatabaseUse, Dependency, Extraction, LinkSettings
from graphsvc.entities.name_resolution import NameIndex, list_lookup_names
from graphsvc.entities.references import EpisodeClaim, is_credible_claim


class StatedEntities(Struct, frozen=True):
    graph: DependencyGraph
    aliases: dict[Entity, tuple[str, ...]]
    """Every entity that has a node even if no episode refers to it, with the names of its aliases."""
    named_entities: set[Entity]
    """Those that a prompt can name because of a statement, before aliases are applied."""
    extracted: dict[str, list[Entity]]
    """By episode id."""
    directories: dict[Entity, str]
    alias_targets: dict[Entity, Entity]


class EntityStatements:
    """`statements` must have current project names. `episode_projects` has the episode of each `Extraction`."""

    def __init__(
        self,
        statements: Iterable[Statement],
        claims: Iterable[EpisodeClaim],
        episode_projects: Mapping[str, str],
        resolve_project_name: Callable[[str], str],
    ) -> None:
        self._claims = sorted(claims, key=lambda claim: (claim.started_at, claim.episode_id))
        self._episode_projects = episode_projects
        self._declarations: list[tuple[DependencyDeclaration, str]] = []
        self._aliases: dict[str, str] = {}
        self._extractions: list[Extraction] = []
        self._settings = LinkSettings()
        for statement in sorted(statements, key=lambda statement: statement.id):
            match statement:
                case DependencyDeclaration(project=project):
                    self._declarations.append((statement, resolve_project_name(project or "")))
                case Alias(source=source, target=str(target)):
                    self._aliases[source] = target
                case Extraction(episode_id=episode_id) if episode_id in episode_projects:
                    self._extractions.append(statement)
                case LinkSettings():
                    self._settings = statement

    def list_looked_up_names(self) -> set[str]:
        """Return the folded names of the sessions' entities on which the result of `resolve` can depend."""
        declared = (entity for declaration, _ in self._declarations for entity in declaration.entities)
        names = {entity.name for entity in declared if entity.kind is EntityKind.OTHER}
        names.update(name for item in self._claims for name in (item.claim.dependent, item.claim.dependency))
        names.update(mention.name for extraction in self._extractions for mention in extraction.mentions)
        names.update(self._aliases, self._aliases.values())
        return {lookup_name for name in names for lookup_name in list_lookup_names(name)}

    def resolve(self, session_entities: Iterable[Entity], database_uses: Iterable[DatabaseUse]) -> StatedEntities:
        """`session_entities` must include those that have a name in `list_looked_up_names`."""
        declared: dict[Entity, str | None] = {}
        for declaration, project in self._declarations:
            declared |= get_declared_directories(declaration, project)
        directories = {entity: directory for entity, directory in declared.items() if directory}
        names = NameIndex({*declared, *session_entities})
        declarations = [(item, resolve_entities(item, project, names)) for item, project in self._declarations]
        claimed_edges = list(self._find_claimed_edges(names))
        extracted = self._find_extracted_entities(names)

        graph_entities = {entity for _, entities in declarations for entity in entities}
        servers = find_database_servers(
            (pair for item in declarations for pair in ResolvedDeclaration(*item).iter_entities()), database_uses
        )
        graph_entities |= {entity for edge in claimed_edges for entity in (edge.dependent, edge.dependency)}
        named_entities = graph_entities.union(*extracted.values())
        graph_entities.update(servers)
        alias_targets = self._resolve_aliases(NameIndex({*names.entities, *named_entities, *servers}))

        def resolve(entity: Entity) -> Entity:
            return alias_targets.get(entity, entity)

        aliases: dict[Entity, tuple[str, ...]] = dict.fromkeys(map(resolve, graph_entities), ())
        for source, target in sorted(alias_targets.items()):
            aliases[target] = (*aliases.get(target, ()), source.name)
        graph = build_dependency_graph(
            [ResolvedDeclaration(item, tuple(map(resolve, entities))) for item, entities in declarations],
            [replace(e, dependent=resolve(e.dependent), dependency=resolve(e.dependency)) for e in claimed_edges],
            [(resolve(entity), directory) for entity, directory in directories.items()],
            {resolve(database): list(map(resolve, entities)) for database, entities in servers.items()},
        )
        return StatedEntities(graph, aliases, named_entities, extracted, directories, alias_targets)

    def _find_claimed_edges(self, names: NameIndex) -> Iterator[Dependency]:
        """Yield an edge for each credible "A depends on B" sentence in a prompt."""
        for item in self._claims:
            claim, project = item.claim, item.project
            dependent, dependency = (names.resolve_name(name, project) for name in (claim.dependent, claim.dependency))
            if is_credible_claim(claim, dependent, dependency):
                yield Dependency(
                    dependent or Entity(EntityKind.OTHER, claim.dependent.lower(), project),
                    dependency or Entity(EntityKind.OTHER, claim.dependency.lower(), project),
                    Provenance.REQUEST.value,
                    f"episode {item.episode_id}",
                )

    def _find_extracted_entities(self, names: NameIndex) -> dict[str, list[Entity]]:
        """Return the mentioned entities by episode id. One not in `names` needs `min_mention_count` episodes."""
        mentioned: dict[str, dict[Entity, None]] = defaultdict(dict)
        for extraction in sorted(self._extractions, key=lambda extraction: extraction.extractor):
            project = self._episode_projects[extraction.episode_id]
            for mention in extraction.mentions:
                if mention.confidence >= self._settings.confidence_threshold:
                    new_entity = Entity(mention.kind, mention.name).assign_project(project)
                    mentioned[extraction.episode_id][names.resolve_name(mention.name, project) or new_entity] = None
        counts, min_count = Counter(e for group in mentioned.values() for e in group), self._settings.min_mention_count
        return {
            episode_id: [entity for entity in entities if counts[entity] >= min_count or names.get_by_key(entity.key)]
            for episode_id, entities in mentioned.items()
        }

    def _resolve_aliases(self, names: NameIndex) -> dict[Entity, Entity]:
        """Map each aliased entity to the end of its alias chain, ignoring keys that are not in `names`."""
        pairs = ((names.get_by_key(key), names.get_by_key(resolve_alias(key, self._aliases))) for key in self._aliases)
        return {source: target for source, target in pairs if source and target and source != target}
