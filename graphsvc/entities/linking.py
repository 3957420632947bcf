"""Decides which entities an episode refers to, from its steps and from the names that its prompts contain."""

from collections.abc import Iterable, Mapping

from msgspec import Struct

from graphsvc.domain.entities import AccessMode, Entity, EntityAccess, EntityKind
from graphsvc.domain.ids import compute_content_id
from graphsvc.entities.name_resolution import NameIndex, SourceDirectoryIndex
from graphsvc.entities.references import EpisodeReferences, SessionReferences

MIN_ROUTINE_SESSION_COUNT, MIN_ROUTINE_SESSION_FRACTION = 5, 0.3


class AccessResolver:
    """Expands a step's entity access into all the accesses that it implies, applying source directories and aliases."""

    def __init__(self, directories: Mapping[Entity, str], alias_targets: Mapping[Entity, Entity]) -> None:
        self._source_directories, self._alias_targets = SourceDirectoryIndex(directories), alias_targets

    def resolve_alias(self, entity: Entity) -> Entity:
        return self._alias_targets.get(entity, entity)

    def __call__(self, access: EntityAccess, project: str) -> list[EntityAccess]:
        project_access = EntityAccess(access.entity.assign_project(project), access.mode)
        return [
            EntityAccess(self.resolve_alias(resolved.entity), resolved.mode)
            for resolved in (*self._source_directories.find_owner_accesses(project_access, project), project_access)
        ]


class LinkedEpisode(Struct, frozen=True, array_like=True):
    id: str
    started_at: float
    entities: tuple[Entity, ...]
    """Files and tools are last."""


class LinkedSession(Struct, frozen=True, array_like=True):
    """All that one session contributes to the counts of entities."""

    root_id: str
    project: str
    episodes: tuple[LinkedEpisode, ...]
    changed_entities: tuple[Entity, ...]
    resolution_id: str
    """A hash of the accesses that source directories and aliases add to those of its steps."""


def link_session(
    session: SessionReferences, names: NameIndex, extracted: Mapping[str, Iterable[Entity]], resolver: AccessResolver
) -> LinkedSession:
    """`names` has the known entities for `session.list_prose_names()`. `extracted` is keyed by episode id."""
    episodes = []
    direct_accesses: set[EntityAccess] = set()
    resolved_accesses: set[EntityAccess] = set()
    for episode in session.episodes:
        accesses = [resolved for access in episode.accesses for resolved in resolver(access, session.project)]
        direct_accesses.update(episode.accesses)
        resolved_accesses.update(accesses)
        prose_entities = (*_find_prose_entities(episode, session.project, names), *extracted.get(episode.id, ()))
        entities = dict.fromkeys([*map(resolver.resolve_alias, prose_entities), *(item.entity for item in accesses)])
        ordered = sorted(entities, key=lambda entity: entity.kind in (EntityKind.FILE, EntityKind.TOOL))
        episodes.append(LinkedEpisode(episode.id, episode.started_at, tuple(ordered)))
    changed = sorted({access.entity for access in resolved_accesses if access.mode is AccessMode.CHANGE})
    differences = sorted((access.entity, access.mode) for access in resolved_accesses ^ direct_accesses)
    return LinkedSession(
        session.root_id, session.project, tuple(episodes), tuple(changed), compute_content_id(differences)
    )


def is_routinely_changed(changing_session_count: int, project_session_count: int) -> bool:
    """Both counts are of root sessions."""
    min_count = max(MIN_ROUTINE_SESSION_COUNT, MIN_ROUTINE_SESSION_FRACTION * project_session_count)
    return changing_session_count >= min_count


def _find_prose_entities(episode: EpisodeReferences, project: str, names: NameIndex) -> list[Entity]:
    entities = (names.resolve_name(word, project) for word in sorted(names.filter_known_names(set(episode.words))))
    return [
        *(entity for entity in entities if entity and _is_identifiable_in_prose(entity)),
        *(host for host in episode.linked_hosts if names.get_by_key(host.key)),
    ]


def _is_identifiable_in_prose(entity: Entity) -> bool:
    """False for make targets and plain-word paths: the word "test" in a prompt seldom refers to either."""
    return entity.kind is not EntityKind.TARGET and (entity.kind is not EntityKind.FILE or not entity.name.isalpha())
