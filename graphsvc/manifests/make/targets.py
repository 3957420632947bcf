"""Reads each directory's Makefile. A target depends on its prerequisites, including order-only ones."""

import posixpath

from graphsvc.domain.entities import EntityKind
from graphsvc.manifests.files import FileTree, ManifestError, find_by_file_name, join_path
from graphsvc.manifests.graph_builder import GraphBuilder, Node
from graphsvc.manifests.make.reader import MakefileReader
from graphsvc.manifests.make.rules import RuleSet
from graphsvc.manifests.make.variables import MakeError
from graphsvc.manifests.make.working_directory import WorkingDirectory

_MAKEFILE_NAMES = ("GNUmakefile", "makefile", "Makefile")


def read(files: FileTree, builder: GraphBuilder) -> None:
    for directory in dict.fromkeys(map(posixpath.dirname, find_by_file_name(files, *_MAKEFILE_NAMES))):
        name = next(name for name in _MAKEFILE_NAMES if name in files.list_directory(directory))
        path = posixpath.join(directory, name)
        with builder.catch_errors(path):
            try:
                _read_makefile(WorkingDirectory(files, directory), name, builder)
            except MakeError as error:
                raise ManifestError(path, 1, str(error)) from None


def _read_makefile(directory: WorkingDirectory, name: str, builder: GraphBuilder) -> None:
    def create_node(target: str) -> Node:
        return Node(EntityKind.TARGET, str(directory.normalize_target_name(target)), "make", directory.relative_path)

    reader = MakefileReader(directory)
    reader.include(name)
    rules = RuleSet(reader.rules, reader.variables, directory)
    for target, prerequisites in rules.iter_prerequisites():
        dependent = builder.add_node(create_node(target))
        if (
            not prerequisites
            and rules.is_source_file(target)
            and (path := join_path(directory.relative_path, dependent.name))
        ):
            builder.source_files[dependent] = path
        for prerequisite in prerequisites:
            builder.add_edge(dependent, create_node(prerequisite), prerequisite)
