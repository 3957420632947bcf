"""Reads package-lock.json, resolving each requirement as Node.js does: in the nearest enclosing node_modules."""

import posixpath
from collections.abc import Iterator

from graphsvc.manifests.files import FileTree, iter_ancestors, join_path, read_text
from graphsvc.manifests.graph_builder import GraphBuilder, Node, create_external_package
from graphsvc.manifests.located_documents import RawMapping, get_mapping, get_scalar, parse_json, require_mapping
from graphsvc.manifests.package_json import (
    ECOSYSTEM,
    LocalPackages,
    get_workspace_patterns,
    iter_requirements,
    match_workspace_members,
)


def read(files: FileTree, path: str, packages: LocalPackages, builder: GraphBuilder) -> set[str]:
    """Add the lock file's packages and edges to `builder`. Return the directories of the local packages that it
    covers.
    """
    root = posixpath.dirname(path)
    lock = require_mapping(parse_json(read_text(files, path) or "", path), path)
    lock_packages = get_mapping(lock, "packages")
    entries = {str(install_path): get_mapping(lock_packages, install_path) for install_path in lock_packages} or dict(
        _convert_v1_entries(lock, "")
    )
    entries.setdefault("", {"name": lock.get("name")})
    links = {
        install_path: str(get_scalar(entry, "resolved")) for install_path, entry in entries.items() if entry.get("link")
    }
    link_names = {target: _get_installed_name(install_path) for install_path, target in links.items()}

    nodes: dict[str, Node] = {}
    local_paths: dict[str, str] = {}
    for install_path, entry in entries.items():
        if install_path in links or entry.get("extraneous"):
            continue
        directory = None if "node_modules/" in install_path else join_path(root, install_path)
        if directory is None:
            name, version = (
                link_names.get(install_path) or _get_installed_name(install_path),
                get_scalar(entry, "version") or "",
            )
            nodes[install_path] = builder.add_node(
                create_external_package(ECOSYSTEM, name, version, f"{path}/{install_path}")
            )
        else:
            name_in_lock = (
                get_scalar(entry, "name")
                or link_names.get(install_path)
                or (None if install_path else get_scalar(lock, "name"))
            )
            nodes[install_path], local_paths[directory] = packages.add_node(directory, name_in_lock), install_path
            entries[install_path] = packages.load_manifest(directory) or entry

    for install_path, node in nodes.items():
        for required_name, _, annotation in iter_requirements(
            entries[install_path], include_dev="node_modules/" not in install_path
        ):
            candidates = (
                posixpath.join(ancestor, "node_modules", required_name)
                for ancestor in iter_ancestors(install_path.lstrip("/"))
            )
            resolved_path = next((candidate for candidate in candidates if candidate in entries), None)
            if resolved_path and (dependency := nodes.get(links.get(resolved_path, resolved_path))):
                builder.add_edge(node, dependency, required_name, annotation)
            elif node.version is None and annotation in ("", "dev"):
                builder.add_edge(node, create_external_package(ECOSYSTEM, required_name), required_name, annotation)
    if "" in nodes:
        for directory, pattern in match_workspace_members(root, get_workspace_patterns(entries[""]), local_paths):
            builder.add_edge(nodes[""], nodes[local_paths[directory]], pattern, "workspace")
    return set(local_paths)


def _get_installed_name(install_path: str) -> str:
    """Return the directory name under node_modules. For an aliased package this is the alias, as in `npm ls`."""
    return install_path.rpartition("node_modules/")[2]


def _convert_v1_entries(parent: RawMapping, parent_path: str) -> Iterator[tuple[str, RawMapping]]:
    """Flatten the nested `dependencies` of lockfileVersion 1 into entries like those in `packages` of later
    versions.
    """
    children = get_mapping(parent, "dependencies")
    for name in children:
        entry, install_path = get_mapping(children, name), posixpath.join(parent_path, "node_modules", name)
        version = get_scalar(entry, "version") or ""
        if version.startswith("file:") and not version.endswith((".tgz", ".gz")):
            yield install_path, {"link": True, "resolved": name.replace_value(version.removeprefix("file:"))}
            install_path = version.removeprefix("file:")
        yield install_path, {"version": entry.get("version"), "dependencies": get_mapping(entry, "requires")}
        yield from _convert_v1_entries(entry, install_path)
