"""Reads JavaScript packages from an npm or pnpm lock file, or from package.json if no lock file covers them."""

import posixpath

from graphsvc.manifests import npm_lock, pnpm_lock
from graphsvc.manifests.files import FileTree, find_by_file_name, join_path, read_text
from graphsvc.manifests.graph_builder import GraphBuilder, Node, create_external_package
from graphsvc.manifests.located_documents import LocatedString, get_scalar, list_strings, parse_yaml, require_mapping
from graphsvc.manifests.package_json import (
    ECOSYSTEM,
    LocalPackages,
    get_workspace_patterns,
    iter_requirements,
    match_workspace_members,
)

_LOCK_READERS = {
    "pnpm-lock.yaml": pnpm_lock.read,
    "npm-shrinkwrap.json": npm_lock.read,
    "package-lock.json": npm_lock.read,
}
_OTHER_MANAGER_FILES = frozenset({"yarn.lock", "bun.lock", "bun.lockb", "pnpm-lock.yaml", "pnpm-workspace.yaml"})


def read(files: FileTree, builder: GraphBuilder) -> None:
    packages = LocalPackages(files, builder)
    locked_directories: set[str] = set()
    for path in find_by_file_name(files, *_LOCK_READERS):
        directory, name = posixpath.split(path)
        preferred = next(lock_name for lock_name in _LOCK_READERS if lock_name in files.list_directory(directory))
        if name == preferred and directory not in locked_directories:
            with builder.catch_errors(path):
                locked_directories |= _LOCK_READERS[name](files, path, packages, builder)

    directories = [posixpath.dirname(path) for path in find_by_file_name(files, "package.json")]
    siblings: dict[str, dict[str, Node]] = {}
    for root in dict.fromkeys(
        posixpath.dirname(path) for path in find_by_file_name(files, "package.json", "pnpm-workspace.yaml")
    ):
        with builder.catch_errors(posixpath.join(root, "package.json")):
            patterns = _read_pnpm_patterns(files, root, builder) or get_workspace_patterns(packages.load_manifest(root))
            members = dict(match_workspace_members(root, patterns, directories)) if patterns else {}
            members_by_name = {
                node.name: node for node in map(packages.add_node, filter(packages.load_manifest, members))
            }
            for directory in (root, *members) if members else ():
                siblings.setdefault(directory, members_by_name)
            if root not in locked_directories and _is_installed_by_npm(files, root, packages):
                for directory in filter(packages.load_manifest, members):
                    builder.add_edge(
                        packages.add_node(root), packages.add_node(directory), members[directory], "workspace"
                    )
    for directory in directories:
        if directory not in locked_directories:
            _read_unlocked_package(directory, siblings.get(directory, {}), packages, builder)


def _read_pnpm_patterns(files: FileTree, root: str, builder: GraphBuilder) -> list[LocatedString]:
    path = posixpath.join(root, "pnpm-workspace.yaml")
    with builder.catch_errors(path):
        for document in parse_yaml(read_text(files, path) or "", path):
            return list_strings(require_mapping(document, path).get("packages"))
    return []


def _is_installed_by_npm(files: FileTree, root: str, packages: LocalPackages) -> bool:
    """Whether npm manages the workspace at `root`. Only npm makes a root depend on all of its members."""
    manager = get_scalar(packages.load_manifest(root), "packageManager") or "npm"
    return manager.startswith("npm") and _OTHER_MANAGER_FILES.isdisjoint(files.list_directory(root))


def _read_unlocked_package(
    directory: str, siblings: dict[str, Node], packages: LocalPackages, builder: GraphBuilder
) -> None:
    """Add the direct dependencies in a package.json. `siblings` holds the members of its workspace, by name."""
    manifest = packages.load_manifest(directory)
    if get_scalar(manifest, "name"):
        packages.add_node(directory)
    for name, specifier, annotation in iter_requirements(manifest):
        protocol, _, rest = str(specifier).partition(":")
        target = join_path(directory, rest) if protocol in ("file", "link", "portal", "workspace") and rest else None
        alias = rest.rpartition("@")[0] if protocol == "workspace" else ""
        if target is not None and packages.load_manifest(target):
            dependency = packages.add_node(target)
        else:
            dependency = siblings.get(alias or name) or create_external_package(ECOSYSTEM, name)
        builder.add_edge(packages.add_node(directory), dependency, name, annotation)
