"""Reads go.mod and go.work. A required module that is also in the checkout resolves to the local one."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from graphsvc.manifests.files import FileTree, ManifestError, find_by_file_name, iter_ancestors, join_path, read_text
from graphsvc.manifests.graph_builder import GraphBuilder, Node, create_external_package, create_local_package
from graphsvc.manifests.located_documents import LocatedString

ECOSYSTEM = "go"
_MIN_ARGUMENT_COUNTS = {"module": 1, "require": 2, "replace": 3, "use": 1}
_TOKEN = re.compile(r'//[^\n]*|/\*.*?\*/|"[^"\n]*"|`[^`]*`|\w+', re.S)
_IGNORE_CONSTRAINT = re.compile(r"//(?:go:build| \+build) ignore\s*")


class _Directive(NamedTuple):
    verb: str
    arguments: list[LocatedString]
    is_indirect: bool


def read(files: FileTree, builder: GraphBuilder) -> None:
    directives_by_path: dict[str, list[_Directive]] = defaultdict(list)
    for path in find_by_file_name(files, "go.mod", "go.work"):
        with builder.catch_errors(path):
            directives_by_path[path] = _parse_directives(read_text(files, path) or "", path)
    modules: dict[str, Node] = {}
    modules_by_name: dict[str, list[Node]] = defaultdict(list)
    for path, directives in directives_by_path.items():
        for name in (directive.arguments[0] for directive in directives if directive.verb == "module"):
            directory = posixpath.dirname(path)
            modules[directory] = builder.add_node(create_local_package(ECOSYSTEM, name, directory), directory)
            modules_by_name[name].append(modules[directory])

    for directory, module in modules.items():
        manifest_path = posixpath.join(directory, "go.mod")
        replacements = {
            arguments[0]: modules[target]
            for path in (
                manifest_path,
                *(posixpath.join(ancestor, "go.work") for ancestor in iter_ancestors(directory)),
            )
            for verb, arguments, _ in directives_by_path[path]
            if verb == "replace" and (target := join_path(posixpath.dirname(path), arguments[-1])) in modules
        }
        for verb, (name, *_), is_indirect in directives_by_path[manifest_path]:
            if verb == "require":
                dependency = (
                    replacements.get(name)
                    or module.find_nearest(modules_by_name[name])
                    or create_external_package(ECOSYSTEM, name)
                )
                builder.add_edge(module, dependency, name, "indirect" if is_indirect else "")

    for path in find_by_file_name(files, "go.work"):
        directories = (
            join_path(posixpath.dirname(path), arguments[0])
            for verb, arguments, _ in directives_by_path[path]
            if verb == "use"
        )
        members = {modules[directory].name: modules[directory] for directory in directories if directory in modules}
        if len(members) > 1:
            _link_workspace_imports(files, builder, modules, members)


def _link_workspace_imports(
    files: FileTree, builder: GraphBuilder, modules: Mapping[str, Node], members: Mapping[str, Node]
) -> None:
    """The `members` of a workspace can import each other without a `require` directive."""
    for path in files.paths:
        if not path.endswith(".go"):
            continue
        module = next((modules[directory] for directory in iter_ancestors(path) if directory in modules), None)
        if module is None or members.get(module.name) != module:
            continue
        # The go tool ignores files and directories whose names start with a dot or an underscore.
        if any(name.startswith((".", "_")) for name in path.removeprefix(module.location).split("/")):
            continue
        with builder.catch_errors(path):
            for import_path in _parse_imports(read_text(files, path) or "", path):
                prefixes = iter_ancestors(import_path.lstrip("/"))
                if dependency := next((members[prefix] for prefix in prefixes if prefix in members), None):
                    builder.add_edge(module, dependency, import_path)


def _parse_imports(source: str, path: str) -> Iterator[LocatedString]:
    """Yield the import paths of a Go file, which are all the string literals before its first declaration."""
    for match in _TOKEN.finditer(source):
        token = match[0]
        if token in ("func", "var", "const", "type") or _IGNORE_CONSTRAINT.fullmatch(token):
            return
        if token[0] in '"`':
            yield LocatedString.create(token[1:-1], path, source.count("\n", 0, match.start()) + 1)


def _parse_directives(text: str, path: str) -> list[_Directive]:
    """Parse a go.mod or go.work. Each line of a block such as `require (...)` becomes its own directive."""
    directives = []
    block: list[LocatedString] = []
    for line_number, line in enumerate(text.split("\n"), 1):
        code, _, comment = line.partition("//")
        padded_code = code.replace("(", " ( ").replace(")", " ) ")
        words = [LocatedString.create(word.strip('"`'), path, line_number) for word in padded_code.split()]
        if not words or words[-1] == ")":
            block = [] if words else block
        elif words[-1] == "(":
            block = words[:1]
        else:
            verb, *arguments = block + words
            if len(arguments) < _MIN_ARGUMENT_COUNTS.get(verb, 1):
                raise ManifestError(path, line_number, "the directive is incomplete")
            directives.append(_Directive(verb, arguments, comment.strip().startswith("indirect")))
    if block:
        raise block[0].create_error("the block is never closed")
    return directives
