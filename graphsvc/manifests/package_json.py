"""Reads the parts of package.json that all JavaScript package managers share: names, requirements and workspaces."""

import posixpath
from collections.abc import Iterable, Iterator

from wcmatch import glob

from graphsvc.manifests.files import FileTree, read_text
from graphsvc.manifests.graph_builder import GraphBuilder, Node, create_local_package
from graphsvc.manifests.located_documents import (
    LocatedString,
    RawMapping,
    get_mapping,
    get_scalar,
    list_strings,
    parse_json,
    require_mapping,
)

ECOSYSTEM = "npm"
_GLOB_FLAGS = glob.GLOBSTAR | glob.BRACE | glob.EXTGLOB | glob.FORCEUNIX
_ANNOTATION_BY_SECTION = {
    "dependencies": "",
    "optionalDependencies": "optional",
    "peerDependencies": "peer",
    "devDependencies": "dev",
}


class LocalPackages:
    """Loads and caches the package.json of each package in the checkout, by directory."""

    def __init__(self, files: FileTree, builder: GraphBuilder) -> None:
        self._files = files
        self._builder = builder
        self._manifests: dict[str, RawMapping] = {}

    def load_manifest(self, directory: str) -> RawMapping:
        """Return the package.json in `directory`, or an empty mapping if it is missing or malformed."""
        if directory not in self._manifests:
            self._manifests[directory] = {}
            path = posixpath.join(directory, "package.json")
            with self._builder.catch_errors(path):
                manifest = require_mapping(parse_json(read_text(self._files, path) or "{}", path), path)
                for section in _ANNOTATION_BY_SECTION:
                    get_mapping(manifest, section)
                self._manifests[directory] = manifest
        return self._manifests[directory]

    def add_node(self, directory: str, locked_name: str | None = None) -> Node:
        name = (
            get_scalar(self.load_manifest(directory), "name")
            or locked_name
            or posixpath.basename(directory)
            or self._files.name
        )
        return self._builder.add_node(create_local_package(ECOSYSTEM, name, directory), directory)


def iter_requirements(manifest: RawMapping, *, include_dev: bool = True) -> Iterator[tuple[LocatedString, object, str]]:
    """Yield each dependency's name, version specifier and annotation, such as "dev"."""
    for section, annotation in _ANNOTATION_BY_SECTION.items():
        if include_dev or annotation != "dev":
            yield from ((name, specifier, annotation) for name, specifier in get_mapping(manifest, section).items())


def get_workspace_patterns(manifest: RawMapping) -> list[LocatedString]:
    workspaces = manifest.get("workspaces")
    return list_strings(workspaces.get("packages") if isinstance(workspaces, dict) else workspaces)


def match_workspace_members(
    root: str, patterns: list[LocatedString], directories: Iterable[str]
) -> Iterator[tuple[str, LocatedString]]:
    """Yield each of `directories` that the workspace `patterns` of `root` select, with the pattern that matched."""
    prefix = f"{root}/" if root else ""
    members: dict[str, LocatedString] = {}
    subdirectories = [
        directory.removeprefix(prefix)
        for directory in directories
        if directory.startswith(prefix) and directory != root
    ]
    for pattern in sorted(patterns, key=lambda pattern: pattern.startswith("!")):
        normalized = posixpath.normpath(pattern.lstrip("!").replace("\\", "/")).lstrip("/")
        # Package managers append the file name too, which is why `docs/**` matches `docs` itself.
        manifest_pattern = f"{normalized}/package.json"
        try:
            matched = glob.globfilter(
                [f"{subdirectory}/package.json" for subdirectory in subdirectories], manifest_pattern, flags=_GLOB_FLAGS
            )
        except Exception:
            # wcmatch does not export the class of its pattern limit exception.
            raise pattern.create_error("the pattern is too complex") from None
        for directory in (prefix + posixpath.dirname(path) for path in matched):
            if pattern.startswith("!"):
                members.pop(directory, None)
            else:
                members.setdefault(directory, pattern)
    yield from members.items()
