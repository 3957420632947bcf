"""Reads pnpm-lock.yaml, in lockfile versions 5, 6 and 9."""

import posixpath
import re

from graphsvc.manifests.files import FileTree, join_path, read_text
from graphsvc.manifests.graph_builder import GraphBuilder, Node, create_external_package
from graphsvc.manifests.located_documents import RawMapping, get_mapping, get_scalar, parse_yaml, require_mapping
from graphsvc.manifests.package_json import ECOSYSTEM, LocalPackages, iter_requirements

_PACKAGE_KEY = re.compile(r"/?(?P<name>(?:@[^/@]+/)?[^/@:]+)[@/](?P<version>[^(_]*)")


def read(files: FileTree, path: str, packages: LocalPackages, builder: GraphBuilder) -> set[str]:
    """Add the lock file's packages and edges to `builder`. Return the directories of the local packages that it
    covers.
    """
    root = posixpath.dirname(path)
    # Only the last YAML document is read: an earlier one locks pnpm's own tools.
    lock = require_mapping((parse_yaml(read_text(files, path) or "", path) or [None])[-1], path)
    installed = get_mapping(lock, "snapshots") or get_mapping(lock, "packages")
    nodes: dict[str, Node] = {}
    for key in installed:
        key_match = _PACKAGE_KEY.match(key)
        name = get_scalar(get_mapping(installed, key), "name") or (key_match["name"] if key_match else "")
        version = key_match["version"] if key_match else ""
        # An injected (`file:`) copy of a workspace package resolves to the local package.
        source_directory = join_path(root, version.removeprefix("file:")) if version.startswith("file:") else None
        if source_directory is not None and packages.load_manifest(source_directory):
            nodes[key] = packages.add_node(source_directory)
        else:
            nodes[key] = builder.add_node(create_external_package(ECOSYSTEM, name, version, f"{path}/{key}"))

    def add_edges(node: Node, entry: RawMapping, directory: str) -> None:
        for name, specifier, annotation in iter_requirements(entry):
            version = str(specifier.get("version") if isinstance(specifier, dict) else specifier)
            keys = (f"{name}@{version}", f"/{name}@{version}", f"/{name}/{version}", version)
            dependency = next((nodes[key] for key in keys if key in nodes), None)
            if (
                version.startswith("link:")
                and (target := join_path(directory, version.removeprefix("link:"))) is not None
            ):
                dependency = packages.add_node(target, name)
            if annotation != "peer":
                builder.add_edge(node, dependency or create_external_package(ECOSYSTEM, name), name, annotation)

    for key, node in nodes.items():
        add_edges(node, get_mapping(installed, key), root)
    importers = get_mapping(lock, "importers") or {".": lock}
    importers_by_directory = {
        directory: importer for importer in importers if (directory := join_path(root, importer)) is not None
    }
    for directory, importer in importers_by_directory.items():
        add_edges(packages.add_node(directory), get_mapping(importers, importer), directory)
    return set(importers_by_directory)
