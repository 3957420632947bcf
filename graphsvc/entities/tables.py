"""The state that entity linking keeps between consolidations, and lookups in it."""

from collections.abc import Collection, Iterable

from msgspec import Struct, field

from graphsvc.domain.entities import Entity, EntityAccess
from graphsvc.entities.cooccurrence import Cooccurrence
from graphsvc.entities.linking import AccessResolver, LinkedSession
from graphsvc.entities.models import BlastRadius, DatabaseUse, LinkSettings
from graphsvc.entities.references import EpisodeClaim, SessionReferences
from graphsvc.mining.keyed_store import KeyedStore, Table
from graphsvc.storage.properties import compute_entity_id

BUCKET_COUNT = 512
SINGLE_KEY = ""


class NameUse(Struct, frozen=True, array_like=True):
    """The number of episodes whose steps access `entity`, and of those whose prompts link to it."""

    entity: Entity
    access_count: int = 0
    link_count: int = 0


class EntityCounts(Struct, array_like=True):
    entity: Entity
    episode_count: int = 0
    changing_session_count: int = 0
    """The number of root sessions that change it."""
    is_routinely_changed: bool = False
    partners: dict[str, int] = field(default_factory=dict)
    """From `select_partners`."""


class StatedEntity(Struct, frozen=True, array_like=True):
    entity: Entity
    aliases: tuple[str, ...]
    radius: BlastRadius | None
    dependent_count: int | None


# From sessions.
REFERENCES = Table("summaries/entities", SessionReferences)
NAME_USES = Table("entities/name uses", list[NameUse], BUCKET_COUNT)
"""By folded name."""
CLAIMS = Table("entities/claims", list[EpisodeClaim], 16)
"""By session id."""
DATABASE_USES = Table("entities/database uses", tuple[DatabaseUse, int], 16)
"""With the number of episodes, by content id."""

# From statements.
STATED_ENTITIES = Table("entities/stated", StatedEntity, BUCKET_COUNT)
"""By entity id."""
STATED_NAMES = Table("entities/stated names", list[Entity], BUCKET_COUNT)
"""By folded name."""
LOOKED_UP_NAMES = Table("entities/looked-up names", bool, BUCKET_COUNT)
"""The keys of `NAME_USES` that statements refer to."""
EXTRACTED = Table("entities/extracted", list[Entity], BUCKET_COUNT)
"""By episode id."""
DIRECTORIES = Table("entities/directories", list[tuple[Entity, str]])
"""By project."""
ALIAS_TARGETS = Table("entities/alias targets", list[tuple[Entity, Entity]])
SETTINGS = Table("entities/settings", LinkSettings)
PENDING_STEPS = Table("entities/pending steps", bool, 1)

# From linking.
LINKED_SESSIONS = Table("entities/linked sessions", LinkedSession)
ENTITY_COUNTS = Table("entities/counts", EntityCounts, BUCKET_COUNT)
"""By entity id."""
COOCCURRENCES = Table("entities/pairs", Cooccurrence, 2 * BUCKET_COUNT)
"""By the two entity ids."""
ROOT_SESSIONS = Table("entities/root sessions", list[str], BUCKET_COUNT)
"""The ids of the linked sessions, by the id of their root."""
PROJECT_SESSION_COUNTS = Table("entities/project sessions", int, 1)


def select_known_entities(uses: Iterable[NameUse], settings: LinkSettings) -> list[Entity]:
    return [use.entity for use in uses if use.access_count or use.link_count >= settings.min_mention_count]


def load_settings(store: KeyedStore) -> LinkSettings:
    return store.get(SETTINGS, SINGLE_KEY) or LinkSettings()


def load_session_entities(store: KeyedStore, folded_names: Iterable[str]) -> list[Entity]:
    """Return the entities with `folded_names` that are known from sessions."""
    uses = (use for name_uses in store.get_many(NAME_USES, folded_names).values() for use in name_uses)
    return select_known_entities(uses, load_settings(store))


def load_access_resolver(store: KeyedStore, projects: Iterable[str]) -> AccessResolver:
    """Return a resolver for the accesses of steps in `projects`."""
    directories = {entity: path for items in store.get_many(DIRECTORIES, projects).values() for entity, path in items}
    return AccessResolver(directories, dict(store.get(ALIAS_TARGETS, SINGLE_KEY) or ()))


def load_blast_radii(store: KeyedStore, accesses: Collection[tuple[EntityAccess, str]]) -> list[BlastRadius]:
    """Return the radius of each entity that has dependents and that `accesses`, each with its project, imply."""
    resolver = load_access_resolver(store, {project for _, project in accesses})
    keys = {resolved.entity.key for access, project in accesses for resolved in resolver(access, project)}
    stated = store.get_many(STATED_ENTITIES, map(compute_entity_id, keys))
    return [item.radius for item in stated.values() if item.radius]
