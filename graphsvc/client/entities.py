"""Client operations on entities (services, packages, files and so on), their aliases and their dependencies."""

from typing import TYPE_CHECKING, TypedDict, cast

from graphsvc.client.connection import Connection, Document

if TYPE_CHECKING:
    from graphsvc.domain.declarations import DependencyDeclaration


class Entity(TypedDict):
    key: str
    name: str
    kind: str
    episodes: int
    dependentCount: int


class ProcedureReference(TypedDict):
    id: str
    title: str


class EntityWithProcedures(Entity):
    procedures: list[ProcedureReference]


class DependencyEdge(TypedDict):
    provenance: str
    evidence: str


class Dependent(TypedDict):
    entity: Entity
    depth: int
    path: list[EntityWithProcedures]
    """From the queried entity to `entity`, including both."""
    edges: list[DependencyEdge]


class DependencyLink(DependencyEdge):
    dependent: Entity
    dependency: Entity


class DependencyPage(TypedDict):
    matches: list[Entity]
    roots: list[Entity]
    """Empty if the name is unknown or ambiguous."""
    totalCount: int
    nodes: list[Dependent]
    links: list[DependencyLink]


class AliasSuggestion(TypedDict):
    entities: list[Entity]


class DeclarationResult(TypedDict):
    project: str | None
    entities: int
    edges: int
    notices: list[str]


_ENTITY_FIELDS = "fragment EntityFields on Entity { key name kind episodes dependentCount }"

_DEPENDENT_FIELDS = """
fragment DependentFields on Dependent {
  entity { ...EntityFields } depth edges { provenance evidence }
  path { ...EntityFields procedures(first: 3) { id title } }
}"""

DEPENDENTS = Document[list[Dependent]](
    """
query($entity: String!, $project: String, $maxDepth: Int, $first: Int) {
  dependents(entity: $entity, project: $project, maxDepth: $maxDepth, first: $first) { ...DependentFields }
}""",
    _DEPENDENT_FIELDS,
    _ENTITY_FIELDS,
)

DEPENDENCIES = Document[list[Dependent]](
    """
query($entity: String!, $project: String, $maxDepth: Int, $first: Int) {
  dependencies(entity: $entity, project: $project, maxDepth: $maxDepth, first: $first) { ...DependentFields }
}""",
    _DEPENDENT_FIELDS,
    _ENTITY_FIELDS,
)

DEPENDENCY_PAGE = Document[DependencyPage](
    """
query(
  $entity: String!, $project: String, $inverse: Boolean!, $maxDepth: Int, $inferred: Boolean!,
  $first: Int, $offset: Int!
) {
  dependencyPage(
    entity: $entity, project: $project, inverse: $inverse, maxDepth: $maxDepth, includeInferred: $inferred,
    first: $first, offset: $offset
  ) {
    matches { ...EntityFields } roots { ...EntityFields } totalCount nodes { ...DependentFields }
    links { dependent { ...EntityFields } dependency { ...EntityFields } provenance evidence }
  }
}""",
    _DEPENDENT_FIELDS,
    _ENTITY_FIELDS,
)

ENTITIES = Document[list[Entity]](
    """
query($name: String!, $project: String, $first: Int) {
  entities(name: $name, project: $project, first: $first) { ...EntityFields }
}""",
    _ENTITY_FIELDS,
)

ALIAS_SUGGESTIONS = Document[list[AliasSuggestion]](
    "query($project: String) { aliasSuggestions(project: $project) { entities { ...EntityFields } } }", _ENTITY_FIELDS
)

CONFIRM_ALIAS = Document[bool](
    "mutation($alias: String!, $entity: String) { confirmAlias(alias: $alias, entity: $entity) }"
)


class EntityOperations(Connection):
    def entities(self, name: str, *, project: str | None = None, first: int | None = None) -> list[Entity]:
        """Return the entities whose names match all or part of `name`, most mentioned first."""
        return self._query_field(ENTITIES, name=name, project=project, first=first)

    def dependents(
        self,
        entity: str,
        *,
        project: str | None = None,
        max_depth: int | None = None,
        first: int | None = None,
        inverse: bool = False,
    ) -> list[Dependent]:
        """Return the transitive dependents of `entity`, a name or a key. With `inverse`, return its dependencies."""
        document = DEPENDENCIES if inverse else DEPENDENTS
        return self._query_field(document, entity=entity, project=project, maxDepth=max_depth, first=first)

    def fetch_dependency_page(
        self,
        entity: str,
        *,
        project: str | None = None,
        inverse: bool = False,
        max_depth: int | None = None,
        include_inferred: bool = False,
        first: int | None = None,
        offset: int = 0,
    ) -> DependencyPage:
        """Return one page of `dependents`, with their total and every edge."""
        return self._query_field(
            DEPENDENCY_PAGE,
            entity=entity,
            project=project,
            inverse=inverse,
            maxDepth=max_depth,
            inferred=include_inferred,
            first=first,
            offset=offset,
        )

    def alias_suggestions(self, *, project: str | None = None) -> list[list[Entity]]:
        """Return groups of entities that may be the same entity."""
        return [suggestion["entities"] for suggestion in self._query_field(ALIAS_SUGGESTIONS, project=project)]

    def confirm_alias(self, alias: str, entity: str | None) -> None:
        """Merge the entity with the key `alias` into `entity`. If `entity` is None, undo the merge."""
        self._query_field(CONFIRM_ALIAS, alias=alias, entity=entity)

    def declare(self, declaration: DependencyDeclaration) -> DeclarationResult:
        """Replace the dependencies stored from `declaration.source`, and block until queries reflect the change."""
        import msgspec

        return cast(DeclarationResult, self._transport.request("/declarations", msgspec.json.encode(declaration)))
