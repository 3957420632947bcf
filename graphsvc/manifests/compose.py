"""Reads Compose files. A service depends on the services that Compose would start for it."""

import io
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from dotenv.parser import parse_stream
from expandvars import ExpandvarsException, expand

from graphsvc.domain.declarations import compute_container_key, compute_database_key
from graphsvc.domain.entities import EntityKind
from graphsvc.manifests.files import FileTree, ManifestError, is_existing_path, join_path, read_text
from graphsvc.manifests.graph_builder import GraphBuilder, Node
from graphsvc.manifests.located_documents import (
    LocatedString,
    Override,
    RawMapping,
    get_mapping,
    get_scalar,
    get_sequence,
    list_strings,
    parse_yaml,
    require_mapping,
)
from graphsvc.manifests.service_settings import Setting, is_database_image, record_addresses, record_created_database

MAX_VALUE_LENGTH = 4096

_DEFAULT_FILE_NAMES = ("compose.yaml", "compose.yml", "docker-compose.yml", "docker-compose.yaml")
_OVERRIDE_FILE_NAMES = tuple(
    f"{stem}.override.{extension}" for stem in ("compose", "docker-compose") for extension in ("yml", "yaml")
)
_COMPOSE_FILE_NAME = re.compile(r"(docker-)?compose([._-].*)?\.ya?ml|.*[._-]compose\.ya?ml")
_SECTION = re.compile(r"^([\w.-]+):", re.M)
_SECTIONS = frozenset({"version", "name", "include", "services", "networks", "volumes", "secrets", "configs", "models"})
_SHARED_NAMESPACES = ("network_mode", "ipc", "pid", "uts", "cgroup")

type Services = dict[LocatedString, RawMapping]


def read(files: FileTree, builder: GraphBuilder) -> None:
    """Add the services of each directory's Compose files to `builder`, skipping files that another one included."""
    paths_by_directory: dict[str, list[str]] = defaultdict(list)
    for path in files.paths:
        if _is_compose_file(files, path):
            paths_by_directory[posixpath.dirname(path)].append(path)
    loaded_paths: set[str] = set()
    for directory, paths in paths_by_directory.items():
        if not loaded_paths.issuperset(paths):
            _read_project(_Project(files, directory, loaded_paths), paths, builder)


def _is_compose_file(files: FileTree, path: str) -> bool:
    """Whether `path` has a Compose file name, or is untemplated YAML with only Compose's top-level sections."""
    if not path.endswith((".yml", ".yaml")) or ".github/" in path:
        return False
    if _COMPOSE_FILE_NAME.fullmatch(posixpath.basename(path)):
        return True
    with suppress(ManifestError):
        text = read_text(files, path) or ""
        if "services:" in text and re.search(r"^\s+(image|build|extends):", text, re.M):
            sections = {section for section in _SECTION.findall(text) if not section.startswith("x-")}
            return "services" in sections and sections <= _SECTIONS and "{{" not in text
    return False


def _read_project(project: _Project, paths: list[str], builder: GraphBuilder) -> None:
    """Merge the default files as Compose does. Any other file in `paths` may be combined with them, so it only adds
    edges.
    """
    with builder.catch_errors(posixpath.join(project.directory, ".env")):
        project.read_variables(posixpath.join(project.directory, ".env"))
    merged: Services = {}
    for path in project.select_default_files(paths):
        with builder.catch_errors(path):
            merged = _merge(merged, project.load_services(path))
            project.read_name(path)
    layers = [merged]
    for path in paths:
        if path not in project.loaded_paths:
            with builder.catch_errors(path):
                layers.append(_merge({}, project.load_services(path)))
                project.read_name(path)

    defined_names = {name for layer in layers for name in layer}
    for layer in layers:
        for name, service in layer.items():
            node = Node(EntityKind.SERVICE, str(name), "compose", project.directory)
            builder.add_node(node, service.get("build_context"))
            container_names = project.list_container_names(name, service)
            builder.container_keys.setdefault(node, set()).update(map(compute_container_key, container_names))
            for raw_value, dependency in _iter_dependencies(service, project):
                # A value from .env may be a secret, so it is stored only if it names a service.
                if dependency in defined_names or "$" not in raw_value:
                    builder.add_edge(node, node._replace(name=str(dependency)), raw_value)
    _infer_from_settings(project, [item for layer in layers for item in layer.items()], builder)


def _infer_from_settings(
    project: _Project, services: list[tuple[LocatedString, RawMapping]], builder: GraphBuilder
) -> None:
    """Add the edges and the databases that the environments and command lines of `services` imply."""
    nodes = {name: Node(EntityKind.SERVICE, str(name), "compose", project.directory) for name, _ in services}
    services_by_host = {
        project.interpolate(host).lower(): nodes[name]
        for name, service in services
        for host in _list_host_names(service)
    } | {name.lower(): node for name, node in nodes.items()}
    for name, service in services:
        node, settings, edge_count = nodes[name], project.list_settings(service), len(builder.inferred_edges)
        is_database = is_database_image(project.interpolate(get_scalar(service, "image") or ""))
        # A shared environment gives a database the URLs of its clients, and them the variables that create it.
        if not is_database:
            record_addresses(builder, node, settings, services_by_host)
        is_client = service.get("depends_on") or len(builder.inferred_edges) > edge_count
        if is_database or not is_client:
            created = [record_created_database(builder, node, setting) for setting in settings]
            if is_database and not any(created):
                builder.container_keys[node].update(map(compute_database_key, project.list_names()))


def _list_host_names(service: RawMapping) -> list[LocatedString]:
    """Return the names other than its own by which `service` can be reached."""
    networks = service.get("networks")
    aliases = [
        alias
        for network in (networks.values() if isinstance(networks, dict) else ())
        if isinstance(network, dict)
        for alias in list_strings(network.get("aliases"))
    ]
    return aliases + list_strings([service.get("container_name"), service.get("hostname")])


def _normalize_environment(environment: Any) -> Any:
    """Convert the list syntax to a mapping, which merges by name. A name with no value takes it from `.env`."""
    if isinstance(environment, Override):
        return Override(environment.value and _normalize_environment(environment.value))
    if isinstance(environment, list):
        parts = ((item, *item.partition("=")) for item in list_strings(environment))
        environment = {
            item.replace_value(name): item.replace_value(value) if equals else None
            for item, name, equals, value in parts
        }
    if not isinstance(environment, dict):
        return None
    return {name: name.replace_value(f"${{{name}}}") if value is None else value for name, value in environment.items()}


def _iter_dependencies(service: RawMapping, project: _Project) -> Iterator[tuple[LocatedString, str]]:
    """Yield each reference to another service as written, with the service name after interpolation."""
    for raw_value in list_strings(service.get("depends_on")):
        yield raw_value, project.interpolate(raw_value)
    for raw_value in list_strings(service.get("links")) + list_strings(service.get("volumes_from")):
        if not (value := project.interpolate(raw_value)).startswith("container:"):
            yield raw_value, value.partition(":")[0]
    for raw_value in list_strings([service.get(key) for key in _SHARED_NAMESPACES]):
        if (value := project.interpolate(raw_value)).startswith("service:"):
            yield raw_value, value.removeprefix("service:")


def _merge(base: Any, override: Any) -> Any:
    """Apply Compose's merge rules: mappings merge recursively, lists concatenate, and an `Override` replaces or
    deletes.
    """
    if isinstance(override, Override):
        return _merge(None, override.value)
    if isinstance(override, dict):
        merged = dict(base) if isinstance(base, dict) else {}
        for key, value in override.items():
            merged[key] = _merge(merged.get(key), value)
            if value == Override(None):
                del merged[key]
        return merged
    if isinstance(override, list) and isinstance(base, list):
        return base + override
    return base if override is None else override


@dataclass
class _Project:
    """Loads the Compose files of one directory, with its variables. `loaded_paths` is shared between projects."""

    files: FileTree
    directory: str
    loaded_paths: set[str]
    variables: dict[str, str] = field(default_factory=dict)
    _names: list[str] = field(default_factory=list)
    _documents: dict[str, RawMapping] = field(default_factory=dict)
    _included: set[str] = field(default_factory=set)

    def read_variables(self, path: str | None) -> list[str]:
        """Add the variables of the environment file at `path`, and return their names."""
        names = []
        for binding in parse_stream(io.StringIO(read_text(self.files, path) or "")):
            if binding.key and binding.value is not None:
                self.variables[binding.key] = self.interpolate(binding.value)
                names.append(binding.key)
        return names

    def interpolate(self, value: str) -> str:
        try:
            # In Compose `$$` is a literal dollar sign, but expandvars would expand it to the process id.
            parts = [expand(part, environ=dict(self.variables)) for part in value.split("$$")]
        except ExpandvarsException, RecursionError:
            return ""
        return "$".join(parts)[:MAX_VALUE_LENGTH]

    def read_name(self, path: str) -> None:
        """Record the top-level `name` of the file at `path`, which is a prefix of container names."""
        self._names += map(self.interpolate, list_strings([self._load_document(path).get("name")]))

    def list_names(self) -> list[str]:
        """Return the names that the project can have."""
        configured_name = self.variables.get("COMPOSE_PROJECT_NAME")
        return [configured_name] if configured_name else self._names or [posixpath.basename(self.directory)]

    def list_settings(self, service: RawMapping) -> list[Setting]:
        """Return the environment of `service`, with that of its `env_file`, and its command-line arguments."""
        settings: dict[str, Setting] = {}
        for path in list_strings(service.get("env_file")):
            scope = replace(self, variables=dict(self.variables))
            # Compose can still list the services without the file.
            with suppress(ManifestError):
                settings |= {name: Setting(name, scope.variables[name], path) for name in scope.read_variables(path)}
        for name, value in get_mapping(service, "environment").items():
            if isinstance(value, LocatedString):
                settings[name] = Setting(name, self.interpolate(value) or value[:MAX_VALUE_LENGTH], value)
        arguments = (Setting("", self.interpolate(word), word) for word in list_strings(service.get("command")))
        return [*settings.values(), *arguments]

    def list_container_names(self, name: str, service: RawMapping) -> list[str]:
        """Return the `container_name` of `service`, or else `PROJECT-SERVICE` for each known name of the project."""
        prefixes = self.list_names()
        if not (raw_names := list_strings([service.get("container_name")])):
            return [f"{prefix}{separator}{name}" for prefix in prefixes if prefix for separator in "-_"]
        # Compose sets this variable to the name of the project.
        scopes = (replace(self, variables=self.variables | {"COMPOSE_PROJECT_NAME": prefix}) for prefix in prefixes)
        return [scope.interpolate(raw_names[0]) for scope in scopes]

    def select_default_files(self, paths: list[str]) -> list[str]:
        """Return the files that Compose reads without `-f`: those in COMPOSE_FILE, or the default file and its
        override.
        """
        configured_paths = (
            self._resolve_path(self.directory, name)
            for name in re.split("[:;]", self.variables.get("COMPOSE_FILE", ""))
        )
        paths_by_name = {posixpath.basename(path): path for path in paths}
        standard_paths = [
            next((paths_by_name[name] for name in names if name in paths_by_name), None)
            for names in (_DEFAULT_FILE_NAMES, _OVERRIDE_FILE_NAMES)
        ]
        return list(filter(None, configured_paths)) or list(filter(None, standard_paths))

    def load_services(self, path: str, base_directory: str | None = None) -> Services:
        """Return the services in `path`, with `include` and `extends` resolved. Relative paths start at
        `base_directory`.
        """
        base_directory = self.directory if base_directory is None else base_directory
        document = self._load_document(path)
        included: Services = {}
        for entry in get_sequence(document, "include"):
            included |= self._load_include(entry if isinstance(entry, dict) else {"path": entry}, base_directory)
        services = {
            name: self._resolve_service(path, name, base_directory) for name in get_mapping(document, "services")
        }
        return services | {name: _merge(service, services.get(name)) for name, service in included.items()}

    def _load_include(self, entry: RawMapping, base_directory: str) -> Services:
        paths = [path for name in list_strings(entry.get("path")) if (path := self._resolve_path(base_directory, name))]
        if not paths or paths[0] in self._included:
            return {}
        self._included.add(paths[0])
        project_directory = get_scalar(entry, "project_directory")
        directory = (project_directory and self._resolve_path(base_directory, project_directory)) or posixpath.dirname(
            paths[0]
        )
        outer_variables = dict(self.variables)
        env_files = [self._resolve_path(base_directory, name) for name in list_strings(entry.get("env_file"))]
        for env_file in env_files or [join_path(directory, ".env")]:
            self.read_variables(env_file)
        self.variables |= outer_variables
        services: Services = {}
        for path in paths:
            services = _merge(services, self.load_services(path, directory))
        return services

    def _resolve_service(
        self, path: str, name: LocatedString, base_directory: str, visited: tuple[tuple[str, str], ...] = ()
    ) -> Any:
        """Return the service `name` merged over the one that it extends. `visited` detects cycles."""
        if (path, name) in visited:
            raise name.create_error("`extends` forms a cycle")
        services = get_mapping(self._load_document(path), "services")
        if name not in services:
            raise name.create_error("extends a service that is not defined")
        if isinstance(definition := services[name], Override):
            return (
                definition
                if definition.value is None
                else Override(
                    self._extract_dependency_fields(get_mapping({name: definition.value}, name), base_directory)
                )
            )
        service = get_mapping(services, name)
        fields = self._extract_dependency_fields(service, base_directory)
        extends = (
            service["extends"] if isinstance(service.get("extends"), dict) else {"service": service.get("extends")}
        )
        parent, file = get_scalar(extends, "service"), get_scalar(extends, "file")
        parent_path = self._resolve_path(base_directory, file) if file else path
        if not (parent and parent_path):
            return fields
        parent_base = posixpath.dirname(parent_path) if file else base_directory
        parent = parent.replace_value(self.interpolate(parent))
        return _merge(
            _merge(None, self._resolve_service(parent_path, parent, parent_base, (*visited, (path, name)))), fields
        )

    def _extract_dependency_fields(self, service: RawMapping, base_directory: str) -> RawMapping:
        """Return the fields of `service` that give its dependencies, host names, settings and build context."""
        fields = {
            key: service[key]
            for key in (
                *_SHARED_NAMESPACES,
                "links",
                "volumes_from",
                "container_name",
                "hostname",
                "networks",
                "image",
                "command",
            )
            if key in service
        }
        fields["environment"] = _normalize_environment(service.get("environment"))
        env_files = service.get("env_file")
        fields["env_file"] = [
            raw_path.replace_value(path)
            for entry in (env_files if isinstance(env_files, list) else [env_files])
            for raw_path in list_strings([entry.get("path") if isinstance(entry, dict) else entry])
            if (path := self._resolve_path(base_directory, raw_path))
        ]
        depends_on = service.get("depends_on")
        if isinstance(depends_on, LocatedString):
            raise depends_on.create_error("expected a list or a mapping")
        fields["depends_on"] = dict.fromkeys(list_strings(depends_on)) if isinstance(depends_on, list) else depends_on
        build = _merge(None, service.get("build"))
        if isinstance(context := build.get("context", ".") if isinstance(build, dict) else build, str):
            fields["build_context"] = self._resolve_path(base_directory, context)
        return fields

    def _resolve_path(self, directory: str, raw_value: str) -> str | None:
        """Interpolate a path. Return None unless it exists in the checkout, so that no secret from .env is stored as
        one.
        """
        value = self.interpolate(raw_value)
        path = join_path(directory, value) if value else None
        return path if is_existing_path(self.files, path) else None

    def _load_document(self, path: str) -> RawMapping:
        self.loaded_paths.add(path)
        if path not in self._documents:
            first, *remaining = parse_yaml(read_text(self.files, path) or "", path) or [None]
            document = require_mapping(first, path)
            for part in remaining:
                document = _merge(document, require_mapping(part, path))
            self._documents[path] = document
        return self._documents[path]
