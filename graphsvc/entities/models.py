"""Value types of the entities feature: derived values, query results and stored statements."""

from typing import Literal

from msgspec import Struct, field

from graphsvc.domain.declarations import Provenance
from graphsvc.domain.entities import Entity, EntityKind, Orchestrator
from graphsvc.domain.ids import compute_content_id

type Direction = Literal["dependents", "dependencies"]


class Dependency(Struct, frozen=True, order=True):
    """A DEPENDS_ON edge. `provenance` is the value of a `Provenance` member."""

    dependent: Entity
    dependency: Entity
    provenance: str
    evidence: str


class Mention(Struct, frozen=True):
    """An entity name that an extractor found in a prompt."""

    name: str
    kind: EntityKind
    confidence: float


class BlastRadius(Struct, frozen=True):
    """A summary of an entity's transitive dependents, precomputed for pre-flight warnings."""

    entity: Entity
    folder: str | None
    """The entity's source directory, relative to the checkout root."""
    nearest: tuple[str, ...]
    """The names of the first dependents in breadth-first order."""
    count: int
    """The number of dependents, without workspace roots that only list it."""
    is_routinely_changed: bool = False
    orchestrator: Orchestrator | None = None
    container_keys: tuple[str, ...] = ()
    inferred: tuple[str, ...] = ()
    """Those of `nearest` that are reached only through an inferred edge."""
    source_file: str | None = None
    server_keys: tuple[str, ...] = ()
    """For a database, the keys of the services that hold it."""


class DatabaseUse(Struct, frozen=True, order=True, array_like=True):
    """A step's access to `database`, with the service that the step runs in or connects to."""

    database: Entity
    servers: tuple[Entity, ...]


class EntityRecord(Struct, frozen=True):
    """An Entity node, as read from the graph."""

    id: str
    key: str
    name: str
    kind: EntityKind
    project: str | None
    episode_count: int = field(name="episodes")
    dependent_count: int | None = field(name="dependents")
    """None if it has no dependents."""


class NameMatch(EntityRecord, frozen=True):
    """An entity whose key, name or alias equals a queried name, with the properties that disambiguate it."""

    qualifier: str | None
    has_edges: bool
    """Inferred edges do not count."""
    has_any_edges: bool
    server_keys: list[str] | None


class CooccurrenceRecord(Struct, frozen=True):
    """A MENTIONS edge, seen from one of its ends. `entity` is the other end."""

    entity: EntityRecord
    count: int
    episode_ids: list[str]


class EdgeEvidence(Struct, frozen=True):
    provenance: Provenance
    evidence: str


class DependencyPath(Struct, frozen=True):
    """A shortest path that starts at the queried entity. `edges[i]` joins `entities[i]` and `entities[i + 1]`."""

    entities: list[EntityRecord]
    edges: list[EdgeEvidence]


class DependencyLink(EdgeEvidence, frozen=True):
    dependent: EntityRecord
    dependency: EntityRecord


class Traversal(Struct, frozen=True):
    """A search from the entity whose key or name is `name`."""

    direction: Direction
    name: str
    project: str | None = None
    max_depth: int | None = None
    includes_inferred: bool = False


class DependencyPage(Struct, frozen=True):
    """A slice of the result of a `Traversal`."""

    matches: list[NameMatch]
    """The entities that the name means. If it is ambiguous, all that it could mean, and `roots` is empty."""
    roots: list[EntityRecord]
    """`matches`, and the services that hold a database among them."""
    total_count: int
    paths: list[DependencyPath]
    links: dict[str, list[DependencyLink]]
    """By the id of the last entity of each path: every edge by which the search can reach it."""


class Alias(Struct, frozen=True, tag="alias"):
    """A reviewer's statement that the key `source` names the entity `target`. A `target` of None revokes it."""

    source: str
    target: str | None

    @property
    def id(self) -> str:
        return compute_content_id("alias", self.source)

    @property
    def summary(self) -> str:
        return f"{self.source} is {self.target or 'itself'}"


class Extraction(Struct, frozen=True, tag="extraction"):
    """The mentions that `extractor` found in an episode's prompts. `text_id` hashes the text that it read."""

    episode_id: str
    extractor: str
    text_id: str
    mentions: tuple[Mention, ...]

    @property
    def id(self) -> str:
        return compute_content_id("extraction", self.episode_id, self.extractor)

    @property
    def summary(self) -> str:
        return f"{len(self.mentions)} mentions by {self.extractor}"


class LinkSettings(Struct, frozen=True, tag="link_settings"):
    """The thresholds that an entity must meet if only prompts name it."""

    confidence_threshold: float = 0.5
    min_mention_count: int = 2

    @property
    def id(self) -> str:
        return "link_settings"

    @property
    def summary(self) -> str:
        return "settings of entity linking"
