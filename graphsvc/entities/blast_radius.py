"""Builds the pre-flight warnings for steps that change or destroy an entity that has dependents."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain

from msgspec.structs import replace

from graphsvc.analysis.lookup_tables import get_table_entry
from graphsvc.analysis.shell.bulk_operations import ALL_ENTITIES
from graphsvc.domain.declarations import compute_container_key, compute_database_key
from graphsvc.domain.entities import AccessMode, Entity, EntityAccess, EntityKind
from graphsvc.domain.globs import filter_by_glob
from graphsvc.domain.paths import iterate_path_prefixes
from graphsvc.domain.warnings import AgentWarning, WarningKind, sanitize_log_text
from graphsvc.entities.models import BlastRadius
from graphsvc.entities.name_resolution import NameIndex, SourceDirectoryIndex
from graphsvc.safety.servable_text import is_servable_text

MAX_NAME_LENGTH = 60
MAX_LISTED_ENTITIES = 3

_REPLICA_SUFFIX = re.compile(r"[-_]\d+$")
_INCIDENTAL_FILE = re.compile(get_table_entry("entities", "incidental_files"))
# A command does not distinguish these kinds: `db` can be a service, its database, its host or an untyped entity.
_RUNTIME_KINDS = frozenset({EntityKind.SERVICE, EntityKind.DATABASE, EntityKind.HOST, EntityKind.OTHER})
# Matches only global entities, whereas an empty project would also match a name that just one project has.
_NO_PROJECT = "\0"


class BlastRadiusIndex:
    """An in-memory index of precomputed blast radii, by entity name, alias, project and source directory."""

    def __init__(self, radii: Iterable[BlastRadius] = (), aliases: Mapping[Entity, Iterable[str]] = {}) -> None:
        self._radii = {radius.entity: radius for radius in radii}
        self._by_project: dict[str, list[BlastRadius]] = defaultdict(list)
        self._source_files: dict[tuple[str, str], list[Entity]] = defaultdict(list)
        for radius in sorted(self._radii.values(), key=lambda radius: (-radius.count, radius.entity)):
            if not radius.server_keys:
                self._by_project[radius.entity.project].append(radius)
            for path in iterate_path_prefixes(radius.source_file or ""):
                self._source_files[radius.entity.project, path].append(radius.entity)
        self._by_container_key = {
            (entity.project, key): entity for entity, radius in self._radii.items() for key in radius.container_keys
        }
        self._source_directories = SourceDirectoryIndex(
            {entity: radius.folder for entity, radius in self._radii.items() if radius.folder}
        )
        for entity, names in aliases.items():
            self._radii |= {Entity(entity.kind, name, entity.project): self._radii[entity] for name in names}
        self._names = NameIndex(self._radii)
        self._paths_by_project: dict[str, set[str]] = defaultdict(set)
        for entity, radius in self._radii.items():
            paths = self._paths_by_project[entity.project]
            paths.update(iterate_path_prefixes(radius.source_file or ""), iterate_path_prefixes(radius.folder or ""))
            if entity.kind in (EntityKind.FILE, EntityKind.OTHER):
                paths.add(entity.name)

    def __bool__(self) -> bool:
        return bool(self._radii)

    def find_warnings(
        self,
        accesses: Iterable[EntityAccess],
        project: str,
        get_skill_names: Callable[[str], Iterable[str]],
        cwd: str = "",
    ) -> Iterator[AgentWarning]:
        """Yield a warning for each entity with dependents that `accesses` change or destroy.

        `get_skill_names` maps an entity key to the active skills that use it. A change to a routinely changed
        entity gives no warning.
        """
        affected: dict[tuple[str, AccessMode], BlastRadius] = {}
        for access in self._expand_patterns(accesses, project):
            if access.mode is AccessMode.READ or (not project and access.entity.kind is EntityKind.FILE):
                continue
            if access.entity.name == ALL_ENTITIES:
                yield from self._warn_about_bulk_operation(access, project)
                continue
            # Deleting build output or a single file does not destroy the package that contains it.
            owners = [
                owner.entity
                for owner in self._source_directories.find_owner_accesses(access, project)
                if owner.mode is access.mode
                and (owner.mode is AccessMode.DESTROY or _affects_dependents(access, owner))
            ]
            for radius in (*self._find_radii(access, project, cwd), *map(self._radii.__getitem__, owners)):
                if access.mode is AccessMode.DESTROY or not radius.is_routinely_changed:
                    affected[radius.entity.key, access.mode] = radius
        for (key, mode), radius in affected.items():
            # The warning about a database's server lists the same dependents.
            if not any((server_key, mode) in affected for server_key in radius.server_keys):
                yield _build_warning(radius, mode, get_skill_names(key))

    def _expand_patterns(self, accesses: Iterable[EntityAccess], project: str) -> Iterator[EntityAccess]:
        """Yield `accesses`, and for each shell pattern the same access to the known paths that it matches."""
        for access in accesses:
            yield access
            if access.entity.kind is EntityKind.FILE and access.entity.name != ALL_ENTITIES:
                known_paths = chain.from_iterable(self._paths_by_project.get(name, ()) for name in {project, ""})
                for path in sorted(filter_by_glob(known_paths, access.entity.name)):
                    yield EntityAccess(Entity(EntityKind.FILE, path), access.mode)

    def _find_radii(self, access: EntityAccess, project: str, cwd: str) -> list[BlastRadius]:
        """Return the radii of the entities that `access` names."""
        kind, name = access.entity.kind, access.entity.name
        kinds = _RUNTIME_KINDS if kind in _RUNTIME_KINDS else (kind, EntityKind.OTHER)
        entities = [entity for entity in self._names.find_by_name(name, project or _NO_PROJECT) if entity.kind in kinds]
        databases = [entity for entity in entities if self._radii[entity].server_keys]
        entities = [entity for entity in entities if entity not in databases]
        if kind is EntityKind.DATABASE:
            if not databases and (server := self._by_container_key.get((project, compute_database_key(name)))):
                return [replace(self._radii[server], entity=Entity(kind, name, project), server_keys=(server.key,))]
            entities = databases or entities
        elif kind is EntityKind.FILE and access.mode is AccessMode.DESTROY:
            entities += self._source_files.get((project, name), [])[:MAX_LISTED_ENTITIES]
        elif kind is EntityKind.SERVICE and not entities:
            entities = self._resolve_container(name, project, cwd)
        return [self._radii[entity] for entity in entities]

    def _resolve_container(self, name: str, project: str, cwd: str) -> list[Entity]:
        """Return the services of the container `name`: a `container_name`, or `PREFIX-SERVICE-N`.

        Unless a Compose file states the prefix, it is the name of a directory, so parts of `project` and `cwd` are
        tried.
        """
        for candidate in (name, _REPLICA_SUFFIX.sub("", name)):
            if declared := self._by_container_key.get((project, compute_container_key(candidate))):
                return [declared]
        name = _REPLICA_SUFFIX.sub("", name.lower())
        project_parts = re.split(r"[/\\#]", project.lower())
        cwd_parts = re.split(r"[/\\]", cwd.lower().replace(".", ""))
        prefixes = {*project_parts, *cwd_parts[-2:]} - {""}
        services = (
            name[len(prefix) + 1 :] for prefix in sorted(prefixes) if name.startswith((f"{prefix}-", f"{prefix}_"))
        )
        entities = (
            entity for service in services for entity in self._names.find_by_name(service, project or _NO_PROJECT)
        )
        return [entity for entity in entities if entity.kind in _RUNTIME_KINDS and not self._radii[entity].server_keys]

    def _warn_about_bulk_operation(self, access: EntityAccess, project: str) -> Iterator[AgentWarning]:
        """Yield one warning that lists the entities with the most dependents."""
        is_source, orchestrator = access.entity.kind is EntityKind.FILE, access.entity.qualifier
        radii = [
            radius
            for radius in self._by_project.get(project, ())
            if (radius.folder if is_source else radius.entity.kind in _RUNTIME_KINDS)
            and (not orchestrator or radius.orchestrator in (None, orchestrator))
            and (access.mode is AccessMode.DESTROY or not radius.is_routinely_changed)
        ]
        if radii and project:
            effect = "changes" if access.mode is AccessMode.CHANGE else "takes away"
            subject = "the whole checkout" if is_source else "every service in its scope"
            dependents = " ".join(map(format_dependents, radii[:MAX_LISTED_ENTITIES]))
            identifier = f"{access.mode} {access.entity.assign_project(project).key}"
            yield AgentWarning(WarningKind.BLAST_RADIUS, f"This {effect} {subject}. {dependents}", id=identifier)


def _affects_dependents(edit: EntityAccess, owner: EntityAccess) -> bool:
    """Whether `edit` changes code that dependents import: a package's source, but not its tests or documentation."""
    return owner.entity.kind is EntityKind.PACKAGE and not _INCIDENTAL_FILE.search(edit.entity.name)


def format_dependents(radius: BlastRadius) -> str:
    """Return a sentence that names the nearest dependents in `radius` and counts the rest."""
    entity = radius.entity
    names = [_format_name(name) + " (inferred)" * (name in radius.inferred) for name in dict.fromkeys(radius.nearest)]
    unlisted_count = radius.count - len(radius.nearest)
    suffix = f" and {unlisted_count} more" if unlisted_count else ""
    kind = "" if entity.kind is EntityKind.OTHER else f"the {EntityKind.FILE if radius.source_file else entity.kind} "
    return f"Depending on {kind}{_format_name(entity.name)}, nearest first: {', '.join(names)}{suffix}."


def _build_warning(radius: BlastRadius, mode: AccessMode, skill_names: Iterable[str]) -> AgentWarning:
    effect = "changes" if mode is AccessMode.CHANGE else "takes away"
    message = f"This {effect} {_format_name(radius.entity.name)}. {format_dependents(radius)}"
    if skill_list := ", ".join(f"`{name}`" for name in skill_names):
        message += f" Skills that use it: {skill_list}."
    return AgentWarning(WarningKind.BLAST_RADIUS, message, id=f"{mode} {radius.entity.key}")


def _format_name(name: str) -> str:
    """Quote `name` for a warning, or withhold it if it looks like a prompt injection or a secret."""
    return f"`{sanitize_log_text(name[:MAX_NAME_LENGTH])}`" if is_servable_text(name) else "(a flagged name)"
