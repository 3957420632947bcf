"""Reads Cargo.toml and Cargo.lock. As in the lock file, dev and build dependencies count for local crates only."""

import posixpath
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from msgspec import Struct

from graphsvc.manifests.files import FileTree, find_by_file_name, iter_ancestors, join_path
from graphsvc.manifests.graph_builder import GraphBuilder, Node, create_external_package, create_local_package
from graphsvc.manifests.toml import TomlFile

ECOSYSTEM = "cargo"


class _DependencySpec(Struct):
    package: str | None = None
    path: str | None = None
    workspace: bool = False


class _DependencyTables(Struct, rename="kebab"):
    dependencies: dict[str, str | _DependencySpec] = {}
    dev_dependencies: dict[str, str | _DependencySpec] = {}
    build_dependencies: dict[str, str | _DependencySpec] = {}


class _Package(Struct):
    name: str
    version: object = ""
    source: str = ""
    dependencies: list[str] = []


class _Manifest(_DependencyTables):
    package: _Package | None = None
    workspace: _DependencyTables | None = None
    target: dict[str, _DependencyTables] = {}


class _Lock(Struct):
    package: list[_Package] = []


@dataclass(frozen=True)
class _Crate:
    file: TomlFile
    manifest: _Manifest


def read(files: FileTree, builder: GraphBuilder) -> None:
    """Add every crate to `builder`, taking its dependencies from a lock file if one covers it."""
    crates: dict[str, _Crate] = {}
    for path in find_by_file_name(files, "Cargo.toml"):
        with builder.catch_errors(path):
            file = TomlFile(files, path)
            crates[posixpath.dirname(path)] = _Crate(file, file.parse(_Manifest))
    local_crates: dict[str, list[Node]] = defaultdict(list)
    for directory, crate in crates.items():
        if package := crate.manifest.package:
            local_crates[package.name].append(
                builder.add_node(create_local_package(ECOSYSTEM, package.name, directory), directory)
            )
    locked_crates: set[Node] = set()
    for path in find_by_file_name(files, "Cargo.lock"):
        with builder.catch_errors(path):
            locked_crates |= _read_lock(TomlFile(files, path), local_crates, builder)
    for node in (node for nodes in local_crates.values() for node in nodes if node not in locked_crates):
        _read_unlocked_crate(node, crates, local_crates, builder)


def _read_lock(file: TomlFile, local_crates: dict[str, list[Node]], builder: GraphBuilder) -> set[Node]:
    """Add the packages and edges of a Cargo.lock, and return the nodes that it covers."""
    entries = file.parse(_Lock).package
    lock_node = create_local_package(ECOSYSTEM, "", posixpath.dirname(file.path))
    entries_by_name: dict[str, list[_Package]] = defaultdict(list)
    for entry in entries:
        entries_by_name[entry.name].append(entry)

    def resolve_node(entry: _Package) -> Node:
        local = None if entry.source else lock_node.find_nearest(local_crates.get(entry.name, []))
        return local or create_external_package(
            ECOSYSTEM, entry.name, str(entry.version), f"{file.path} {entry.source}"
        )

    for entry, offset in file.zip_header_offsets(entries, "[[package]]"):
        builder.add_node(resolve_node(entry))
        for reference in entry.dependencies:
            name, version, source = [*reference.split(" ", 2), "", ""][:3]
            version_matches = [candidate for candidate in entries_by_name[name] if version in ("", candidate.version)]
            source_matches = [
                candidate for candidate in version_matches if candidate.source.partition("#")[0] == source.strip("()")
            ]
            for dependency in source_matches or version_matches:
                builder.add_edge(resolve_node(entry), resolve_node(dependency), file.locate(reference, offset))
    return set(map(resolve_node, entries))


def _read_unlocked_crate(
    node: Node, crates: dict[str, _Crate], local_crates: dict[str, list[Node]], builder: GraphBuilder
) -> None:
    """Add the direct dependencies in the manifest of `node`, resolving `workspace = true` and `path`."""
    crate = crates[node.location]
    roots = (
        directory
        for directory in iter_ancestors(node.location)
        if directory in crates and crates[directory].manifest.workspace
    )
    root = next(roots, node.location)
    workspace_dependencies = (crates[root].manifest.workspace or _DependencyTables()).dependencies
    for key, spec, section in _iter_dependencies(crate.manifest):
        base_directory = node.location
        if isinstance(spec, _DependencySpec) and spec.workspace:
            spec, base_directory = workspace_dependencies.get(key, ""), root
        table = spec if isinstance(spec, _DependencySpec) else _DependencySpec()
        name, directory = table.package or key, join_path(base_directory, table.path) if table.path else None
        dependency = next(
            (candidate for candidate in local_crates.get(name, []) if candidate.location == directory),
            create_external_package(ECOSYSTEM, name),
        )
        evidence = crate.file.locate(key, crate.file.find_offset(section))
        builder.add_edge(node, dependency, evidence, section.removesuffix("dependencies").rstrip("-"))


def _iter_dependencies(manifest: _Manifest) -> Iterator[tuple[str, str | _DependencySpec, str]]:
    """Yield the key, specification and section name of each dependency, including target-specific ones."""
    for tables in (manifest, *manifest.target.values()):
        for section in ("dependencies", "dev-dependencies", "build-dependencies"):
            yield from ((key, spec, section) for key, spec in getattr(tables, section.replace("-", "_")).items())
