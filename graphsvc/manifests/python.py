"""Reads uv.lock and pyproject.toml.

Dependency groups are ignored. The packages of an extra become dependencies of the package that requests the
extra.
"""

import posixpath
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from msgspec import Struct
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from graphsvc.manifests.files import FileTree, find_by_file_name, join_path
from graphsvc.manifests.graph_builder import GraphBuilder, Node, create_external_package, create_local_package
from graphsvc.manifests.located_documents import LocatedString
from graphsvc.manifests.toml import TomlFile

ECOSYSTEM = "python"


class _LockedDependency(Struct):
    name: str
    version: str | None = None
    source: dict[str, Any] | None = None
    extra: list[str] = []


class _LockedPackage(Struct, rename="kebab"):
    name: str
    version: str = ""
    source: dict[str, Any] = {}
    dependencies: list[_LockedDependency] = []
    optional_dependencies: dict[str, list[_LockedDependency]] = {}


class _Lock(Struct):
    package: list[_LockedPackage] = []


class _Project(Struct, rename="kebab"):
    name: str = ""
    dependencies: list[str] = []
    optional_dependencies: dict[str, list[str]] = {}


class _Poetry(Struct):
    name: str = ""
    dependencies: dict[str, Any] = {}


class _Tools(Struct):
    poetry: _Poetry | None = None


class _Pyproject(Struct):
    project: _Project | None = None
    tool: _Tools | None = None


@dataclass(frozen=True)
class _Dependency:
    name: LocatedString
    extras: tuple[str, ...] = ()
    locked_node: Node | None = None


@dataclass
class _Package:
    dependencies: list[_Dependency]
    extras: dict[str, list[_Dependency]] = field(default_factory=dict)


def read(files: FileTree, builder: GraphBuilder) -> None:
    packages: dict[Node, _Package] = {}
    for path in find_by_file_name(files, "uv.lock"):
        with builder.catch_errors(path):
            packages = dict(_parse_lock(TomlFile(files, path))) | packages
    locked_directories = {node.location for node in packages if node.version is None}
    for path in find_by_file_name(files, "pyproject.toml"):
        with builder.catch_errors(path):
            packages |= {
                node: package
                for node, package in _parse_pyproject(TomlFile(files, path))
                if node.location not in locked_directories
            }

    local_nodes: dict[str, list[Node]] = defaultdict(list)
    for node in packages:
        builder.add_node(node, node.location if node.version is None else None)
        if node.version is None:
            local_nodes[node.name].append(node)
    for node, package in packages.items():
        queue = [(dependency, "") for dependency in package.dependencies]
        expanded_extras: set[tuple[Node, str]] = set()
        for dependency, annotation in queue:
            dependency_node = (
                dependency.locked_node
                or node.find_nearest(local_nodes[dependency.name])
                or create_external_package(ECOSYSTEM, dependency.name)
            )
            builder.add_edge(node, dependency_node, dependency.name, annotation)
            for extra in dependency.extras:
                if dependency_node in packages and (dependency_node, extra) not in expanded_extras:
                    expanded_extras.add((dependency_node, extra))
                    queue += [
                        (extra_dependency, f"{dependency_node.name}[{extra}]")
                        for extra_dependency in packages[dependency_node].extras.get(extra, [])
                    ]


def _parse_lock(file: TomlFile) -> Iterator[tuple[Node, _Package]]:
    entries = file.parse(_Lock).package
    entries_by_name: dict[str, list[_LockedPackage]] = defaultdict(list)
    for entry in entries:
        entries_by_name[entry.name].append(entry)

    def resolve_node(entry: _LockedPackage) -> Node:
        source_path = next(
            (entry.source[kind] for kind in ("editable", "virtual", "directory") if kind in entry.source), None
        )
        directory = join_path(posixpath.dirname(file.path), source_path) if isinstance(source_path, str) else None
        if directory is None:
            return create_external_package(ECOSYSTEM, entry.name, entry.version, f"{file.path} {entry.source}")
        return create_local_package(ECOSYSTEM, entry.name, directory)

    def resolve_dependencies(dependencies: list[_LockedDependency], start: int) -> list[_Dependency]:
        return [
            _Dependency(file.locate(dependency.name, start), tuple(dependency.extra), resolve_node(entry))
            for dependency in dependencies
            for entry in entries_by_name[dependency.name]
            if dependency.version in (None, entry.version) and dependency.source in (None, entry.source)
        ]

    for entry, start in file.zip_header_offsets(entries, "[[package]]"):
        extras_start = file.find_offset("optional-dependencies", start) if entry.optional_dependencies else start
        extras = {
            name: resolve_dependencies(dependencies, file.find_offset(name, extras_start))
            for name, dependencies in entry.optional_dependencies.items()
        }
        yield resolve_node(entry), _Package(resolve_dependencies(entry.dependencies, start), extras)


def _parse_pyproject(file: TomlFile) -> Iterator[tuple[Node, _Package]]:
    pyproject = file.parse(_Pyproject)
    project, poetry = pyproject.project or _Project(), (pyproject.tool and pyproject.tool.poetry) or _Poetry()

    def parse_requirements(lines: list[str], key: str) -> list[_Dependency]:
        start = file.find_offset(key, file.find_offset("project"))
        return [_parse_requirement(file.locate(line, start)) for line in lines]

    if name := project.name or poetry.name:
        poetry_names = [
            name
            for name, specifier in poetry.dependencies.items()
            if name != "python" and not (isinstance(specifier, dict) and specifier.get("optional"))
        ]
        extras = {
            str(canonicalize_name(key)): parse_requirements(lines, key)
            for key, lines in project.optional_dependencies.items()
        }
        node = create_local_package(ECOSYSTEM, canonicalize_name(name), posixpath.dirname(file.path))
        yield node, _Package(parse_requirements(project.dependencies or poetry_names, "dependencies"), extras)


def _parse_requirement(line: LocatedString) -> _Dependency:
    try:
        # Drop a direct URL: it is not stored, and build tools allow placeholders in it that would not parse.
        requirement = Requirement(line.partition("@")[0])
    except InvalidRequirement:
        raise line.create_error("not a valid requirement") from None
    extras = tuple(sorted(map(canonicalize_name, requirement.extras)))
    return _Dependency(line.replace_value(canonicalize_name(requirement.name)), extras)
