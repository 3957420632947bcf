"""GraphQL types, queries and mutations for entities, their dependencies and their aliases."""

import asyncio
from typing import TYPE_CHECKING, Annotated

import strawberry
from msgspec.structs import asdict

from graphsvc.api.context import Info, run_in_thread, validate_page_size
from graphsvc.api.fields import First, describe_argument, describe_field, describe_resolver
from graphsvc.domain import entities
from graphsvc.domain.access import Role
from graphsvc.domain.declarations import Provenance
from graphsvc.domain.entities import EntityKind
from graphsvc.domain.errors import InvalidInputError
from graphsvc.entities.declarations import build_single_edge_declaration
from graphsvc.entities.extractors import ExtractorName
from graphsvc.entities.models import DependencyPath, Direction, EntityRecord, LinkSettings, Traversal
from graphsvc.pipeline.llm.extractors import ModelExtractor

strawberry.enum(EntityKind, description="What sort of thing an entity is.")
strawberry.enum(
    Provenance, description="A manifest, a mutation or list, a person's words to an agent, or an address in a setting."
)
strawberry.enum(ExtractorName, description="KNOWN_NAMES always runs; each other one runs in addition.")


if TYPE_CHECKING:
    from graphsvc.api.recurrence import Cluster


@strawberry.type(description="Something that commands touch or that other things depend on.")
class Entity:
    key: str = describe_field(
        "Its exact name in this tenant: kind, project and name, and after `#` what tells it from a namesake."
    )
    name: str = describe_field("As its source spells it.")
    kind: entities.EntityKind = describe_field("What sort of thing it is.")
    project: str | None = describe_field("Null for what is the same in every project, such as a host.")
    episodes: int = describe_field("How many episodes refer to it.")
    dependent_count: int = describe_field("How many entities depend on it, directly or not, with inferred edges.")
    node_id: strawberry.Private[str]

    @describe_resolver("The rows of the map that touch it in two runs or more, most runs first.")
    async def procedures(
        self, info: Info, first: Annotated[int | None, describe_argument("At most 1,000.")] = 10
    ) -> list[Annotated["Cluster", strawberry.lazy("graphsvc.api.recurrence")]]:
        from graphsvc.api.recurrence import load_cluster

        context, repository = info.context, info.context.tenant.entities.repository
        ids = await context.load_batched(repository.list_cluster_ids, self.node_id, validate_page_size(first, 10))
        clusters = await asyncio.gather(*(load_cluster(info, cluster_id) for cluster_id in ids or ()))
        return [cluster for cluster in clusters if cluster]

    @describe_resolver("The names of the active skills that touch it, if anything depends on it.")
    async def skills(self, info: Info) -> list[str]:
        repository = info.context.tenant.entities.repository
        return await info.context.load_batched(repository.list_skill_names, self.node_id) or []

    @describe_resolver("What it is most often named with. That is never a dependency.")
    async def mentioned_with(self, info: Info) -> list["Mentioned"]:
        repository = info.context.tenant.entities.repository
        return [
            Mentioned(
                entity=Entity.from_model(edge.entity),
                count=edge.count,
                episode_ids=list(map(strawberry.ID, edge.episode_ids)),
            )
            for edge in await info.context.load_batched(repository.list_cooccurrences, self.node_id) or ()
        ]

    @classmethod
    def from_model(cls, record: EntityRecord) -> "Entity":
        return cls(
            key=record.key,
            name=record.name,
            kind=record.kind,
            project=record.project,
            episodes=record.episode_count,
            dependent_count=record.dependent_count or 0,
            node_id=record.id,
        )


@strawberry.type(description="An entity that is named in the same episodes as another.")
class Mentioned:
    entity: Entity = describe_field("The other entity.")
    count: int = describe_field("In how many episodes.")
    episode_ids: list[strawberry.ID] = describe_field("The latest ten of them.")


@strawberry.type(description="Why one entity is known to depend on another.")
class DependencyEdge:
    provenance: Provenance = describe_field("Where it was said.")
    evidence: str = describe_field("A file and line, an episode, or the words of whoever stated it.")


@strawberry.type(description="An entity that is reached from another along dependencies.")
class Dependent:
    entity: Entity = describe_field("The entity that is reached.")
    depth: int = describe_field("1 if one edge joins them.")
    shortest_path: strawberry.Private[DependencyPath]

    @describe_resolver(
        "A shortest chain to this one, from the entity that was asked about or the service that holds it."
    )
    def path(self) -> list[Entity]:
        return list(map(Entity.from_model, self.shortest_path.entities))

    @describe_resolver("The evidence for each link of `path`.")
    def edges(self) -> list[DependencyEdge]:
        return [DependencyEdge(provenance=edge.provenance, evidence=edge.evidence) for edge in self.shortest_path.edges]

    @classmethod
    def from_model(cls, path: DependencyPath) -> "Dependent":
        return cls(entity=Entity.from_model(path.entities[-1]), depth=len(path.edges), shortest_path=path)


@strawberry.type(description="One entity's direct dependency on another.")
class DependencyLink(DependencyEdge):
    dependent: Entity = describe_field("The entity that needs the other.")
    dependency: Entity = describe_field("The entity that is needed.")


@strawberry.type(description="One page of all that is reached from an entity.")
class DependencyPage:
    matches: list[Entity] = describe_field("The entity that the name means, or all that it could mean.")
    roots: list[Entity] = describe_field(
        "Where the paths start: `matches`, and the services that hold a database. Empty if the name is ambiguous."
    )
    total_count: int = describe_field("On all pages.")
    nodes: list[Dependent] = describe_field("Nearest first, then by key.")
    links: list[DependencyLink] = describe_field(
        "Every edge by which one of `nodes` is reached, not only the shortest."
    )


@strawberry.type(description="Entities that may be one thing.")
class AliasSuggestion:
    entities: list[Entity] = describe_field("Most used first.")


@strawberry.type(description="What one run of entity linking did.")
class LinkRun:
    episodes_read: int = describe_field("By this run's extractor.")
    episodes_left: int = describe_field("The next run goes on with these.")
    nodes_created: int = describe_field("New entities.")
    edges_created: int = describe_field("New MENTIONS edges.")
    model_failure: str | None = describe_field("Why the model read nothing, so that only known names were linked.")


ProjectArgument = Annotated[str | None, describe_argument("The project that names are meant in.")]
EntityArgument = Annotated[
    str, describe_argument("A key or a name. An unknown or ambiguous name gives an empty list: see `entities`.")
]
MaxDepthArgument = Annotated[int | None, describe_argument("How many edges away to look.")]
InferredArgument = Annotated[bool, describe_argument("Also follow the edges whose provenance is INFERRED.")]
StatedEntityArgument = Annotated[str, describe_argument("A key or a name. A new name makes a new entity.")]


async def _find_reachable(
    info: Info,
    direction: Direction,
    entity: str,
    project: str | None,
    max_depth: int | None,
    first: int | None,
    include_inferred: bool,
) -> list[Dependent]:
    tenant = info.context.tenant
    traversal = Traversal(direction, entity, tenant.resolve_project_name(project), max_depth, include_inferred)
    paths = await run_in_thread(tenant.entities.repository.find_paths, traversal, validate_page_size(first, 100))
    return list(map(Dependent.from_model, paths))


@strawberry.type
class EntityQueries:
    @describe_resolver("All that depends on an entity, directly or not, nearest first; never itself.")
    async def dependents(
        self,
        info: Info,
        entity: EntityArgument,
        project: ProjectArgument = None,
        max_depth: MaxDepthArgument = None,
        first: First = 100,
        include_inferred: InferredArgument = False,
    ) -> list[Dependent]:
        return await _find_reachable(info, "dependents", entity, project, max_depth, first, include_inferred)

    @describe_resolver("All that an entity depends on, directly or not, nearest first; never itself.")
    async def dependencies(
        self,
        info: Info,
        entity: EntityArgument,
        project: ProjectArgument = None,
        max_depth: MaxDepthArgument = None,
        first: First = 100,
        include_inferred: InferredArgument = False,
    ) -> list[Dependent]:
        return await _find_reachable(info, "dependencies", entity, project, max_depth, first, include_inferred)

    @describe_resolver("`dependents` in pages, with their total and all edges. It visits all of them, so it is slower.")
    async def dependency_page(
        self,
        info: Info,
        entity: EntityArgument,
        project: ProjectArgument = None,
        inverse: Annotated[bool, describe_argument("Page through `dependencies` instead.")] = False,
        max_depth: MaxDepthArgument = None,
        include_inferred: InferredArgument = False,
        first: First = 100,
        offset: Annotated[int, describe_argument("How many rows to skip.")] = 0,
    ) -> DependencyPage:
        if offset < 0:
            raise InvalidInputError(f"`offset` must be 0 or more, got {offset:,}.")
        tenant, limit = info.context.tenant, validate_page_size(first, 100)
        direction: Direction = "dependencies" if inverse else "dependents"
        traversal = Traversal(direction, entity, tenant.resolve_project_name(project), max_depth, include_inferred)
        page = await run_in_thread(tenant.entities.repository.fetch_page, traversal, limit, offset)
        return DependencyPage(
            matches=list(map(Entity.from_model, page.matches)),
            roots=list(map(Entity.from_model, page.roots)),
            total_count=page.total_count,
            nodes=list(map(Dependent.from_model, page.paths)),
            links=[
                DependencyLink(
                    dependent=Entity.from_model(link.dependent),
                    dependency=Entity.from_model(link.dependency),
                    provenance=link.provenance,
                    evidence=link.evidence,
                )
                for links in page.links.values()
                for link in links
            ],
        )

    @describe_resolver("The entities that a name could mean: exact matches first, then the most mentioned.")
    async def entities(
        self,
        info: Info,
        name: Annotated[str, describe_argument("All or part of a name, in any letter case.")] = "",
        project: ProjectArgument = None,
        first: First = 20,
    ) -> list[Entity]:
        tenant = info.context.tenant
        records = await run_in_thread(
            tenant.entities.search_entities,
            name,
            tenant.resolve_project_name(project),
            validate_page_size(first, 20),
        )
        return list(map(Entity.from_model, records))

    @describe_resolver(
        "Names that differ only in letter case or separators. Nothing is merged until a person confirms it."
    )
    async def alias_suggestions(self, info: Info, project: ProjectArgument = None) -> list[AliasSuggestion]:
        tenant = info.context.tenant
        groups = await run_in_thread(tenant.entities.suggest_aliases, tenant.resolve_project_name(project))
        return [AliasSuggestion(entities=list(map(Entity.from_model, group))) for group in groups]


@strawberry.type
class EntityMutations:
    @describe_resolver("States that one entity depends on another, and returns true. For a reviewer.")
    async def state_dependency(
        self,
        info: Info,
        dependent: StatedEntityArgument,
        depends_on: StatedEntityArgument,
        project: ProjectArgument = None,
        evidence: Annotated[str, describe_argument("How this is known.")] = "",
        holds: Annotated[
            bool, describe_argument("False takes back an edge that was stated with the same words.")
        ] = True,
    ) -> bool:
        info.context.caller.require_role(Role.REVIEWER, "state a dependency")
        await run_in_thread(
            info.context.tenant.import_dependencies,
            build_single_edge_declaration(dependent, depends_on, project, evidence, holds=holds),
        )
        return True

    @describe_resolver("Makes one entity another name of a second, and returns true. For a reviewer.")
    async def confirm_alias(
        self,
        info: Info,
        alias: Annotated[str, describe_argument("The key of the entity that goes.")],
        entity: Annotated[
            str | None, describe_argument("The key of the one that stays; null takes the alias back.")
        ] = None,
    ) -> bool:
        info.context.caller.require_role(Role.REVIEWER, "confirm an alias")
        tenant = info.context.tenant
        await run_in_thread(tenant.save_statement, await run_in_thread(tenant.entities.build_alias, alias, entity))
        return True

    @describe_resolver("Reads more episodes with an extractor. The two limits then hold for all prose. For a reviewer.")
    async def link_entities(
        self,
        info: Info,
        extractor: Annotated[ExtractorName, describe_argument("What reads the prompts.")] = ExtractorName.KNOWN_NAMES,
        confidence_threshold: Annotated[
            float, describe_argument("Less sure mentions are dropped. REGEX gives 0.4.")
        ] = 0.5,
        min_mention_count: Annotated[
            int, describe_argument("The episodes needed for an entity that only prose names.")
        ] = 2,
        max_episodes_per_run: Annotated[int, describe_argument("The next run goes on where this one stops.")] = 1000,
    ) -> LinkRun:
        info.context.caller.require_role(Role.REVIEWER, "link entities")
        entity_extractor = await run_in_thread(info.context.service.extractors.get_extractor, extractor)
        if extractor is ExtractorName.MODEL:
            entity_extractor = ModelExtractor(info.context.tenant.llm)
        settings = LinkSettings(confidence_threshold, min_mention_count)
        return LinkRun(
            **asdict(
                await run_in_thread(info.context.tenant.link_entities, entity_extractor, settings, max_episodes_per_run)
            )
        )
