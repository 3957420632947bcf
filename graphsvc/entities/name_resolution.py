"""Resolves names, keys and file paths to entities."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Set
from unicodedata import normalize

from graphsvc.domain.entities import AccessMode, Entity, EntityAccess, EntityKind
from graphsvc.domain.paths import iterate_path_prefixes
from graphsvc.entities.models import NameMatch

_KIND_PRECEDENCE = [
    EntityKind.SERVICE,
    EntityKind.DATABASE,
    EntityKind.PACKAGE,
    EntityKind.HOST,
    EntityKind.RESOURCE,
    EntityKind.TARGET,
    EntityKind.FILE,
    EntityKind.PERSON,
    EntityKind.OTHER,
]


def fold_name(name: str) -> str:
    return normalize("NFC", name.lower())


def list_lookup_names(name_or_key: str) -> set[str]:
    """Return each folded name that an entity can have if `NameIndex.resolve_name` finds it for `name_or_key`."""
    parts = fold_name(name_or_key).split(":")
    suffixes = (":".join(parts[index:]) for index in range(len(parts)))
    return {
        name for suffix in suffixes for name in (suffix, suffix.partition("#")[0], suffix.rpartition("#")[0]) if name
    }


class NameIndex:
    """Entities by key and by lower-case name, both in Unicode form NFC. Tools are indexed by key only."""

    def __init__(self, entities: Iterable[Entity]) -> None:
        self._by_key: dict[str, Entity] = {}
        self._by_name: dict[str, list[Entity]] = defaultdict(list)
        for entity in entities:
            self._by_key[normalize("NFC", entity.key)] = entity
            if entity.kind is not EntityKind.TOOL:
                self._by_name[fold_name(entity.name)].append(entity)

    @property
    def entities(self) -> Iterable[Entity]:
        return self._by_key.values()

    def filter_known_names(self, names: Set[str]) -> Set[str]:
        return self._by_name.keys() & names

    def get_by_key(self, key: str) -> Entity | None:
        return self._by_key.get(normalize("NFC", key))

    def find_by_name(self, name: str, project: str) -> list[Entity]:
        """Return the global entities and those of `project` that are called `name`, in any letter case.

        If `project` is empty and exactly one project has the name, that project's entities are included.
        """
        entities = self._by_name.get(fold_name(name), ())
        is_any_project_allowed = not project and len({entity.project for entity in entities} - {""}) == 1
        return [entity for entity in entities if is_any_project_allowed or entity.project in (project, "")]

    def resolve_name(self, name: str, project: str) -> Entity | None:
        """Return the entity whose key is `name`, or else the likeliest one with that name."""

        def get_precedence(entity: Entity) -> tuple[bool, int, str, str]:
            return entity.name != name, _KIND_PRECEDENCE.index(entity.kind), entity.qualifier, entity.key

        return self.get_by_key(name) or min(self.find_by_name(name, project), key=get_precedence, default=None)


class SourceDirectoryIndex:
    """Maps a file path to the packages and services whose source directory contains it."""

    def __init__(self, directories: Mapping[Entity, str]) -> None:
        self._owners: dict[tuple[str, str], list[Entity]] = defaultdict(list)
        self._descendants: dict[tuple[str, str], list[Entity]] = defaultdict(list)
        for entity, directory in directories.items():
            # An entity at the checkout root would own every file.
            if directory.strip("./"):
                self._owners[entity.project, directory].append(entity)
                for ancestor in iterate_path_prefixes(directory):
                    self._descendants[entity.project, ancestor].append(entity)

    def find_owner_accesses(self, access: EntityAccess, project: str) -> list[EntityAccess]:
        """Return the accesses to packages and services that a file `access` implies.

        Deleting a directory destroys every entity at or below it. Any other access changes the owners of the
        nearest enclosing source directory.
        """
        if access.entity.kind is not EntityKind.FILE:
            return []
        path = access.entity.name
        if access.mode is AccessMode.DESTROY and (deleted := self._descendants.get((project, path))):
            return [EntityAccess(entity, AccessMode.DESTROY) for entity in deleted]
        owners = next(
            filter(None, (self._owners.get((project, directory)) for directory in iterate_path_prefixes(path))), []
        )
        return [EntityAccess(entity, AccessMode.CHANGE) for entity in owners]


def select_best_matches(name: str, matches: list[NameMatch]) -> list[NameMatch]:
    """Narrow `matches` for the queried `name`, skipping any filter that would leave none.

    The filters prefer, in order: an exact key, exact letter case, an entity with edges, declared edges, a service
    over a resource, and no qualifier.
    """
    matches = [match for match in matches if match.key == name] or matches
    matches = [match for match in matches if match.name == name] or matches
    # A database is often named after the service or package that uses it.
    users = {match.project for match in matches if match.kind in (EntityKind.SERVICE, EntityKind.PACKAGE)}
    matches = [match for match in matches if match.has_edges or not (match.server_keys and match.project in users)]
    matches = [match for match in matches if match.has_any_edges or match.server_keys] or matches
    if len({match.project for match in matches}) == 1:
        matches = [match for match in matches if match.has_edges] or matches
    if {match.kind for match in matches} == {EntityKind.SERVICE, EntityKind.RESOURCE}:
        # A workload's config map or secret is often named after it.
        matches = [match for match in matches if match.kind is EntityKind.SERVICE]
    if _has_single_kind_and_project(matches) and not is_unambiguous(matches):
        matches = [match for match in matches if not match.qualifier] or matches
    return matches


def is_unambiguous(matches: list[NameMatch]) -> bool:
    """Whether `matches` is a single entity, or several versions of one package."""
    return _has_single_kind_and_project(matches) and (len(matches) == 1 or matches[0].kind is EntityKind.PACKAGE)


def _has_single_kind_and_project(matches: list[NameMatch]) -> bool:
    return len({(match.kind, match.project) for match in matches}) == 1
