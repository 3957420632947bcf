"""Detects a shell line that overwrites the search path, after which installed programs are not found."""

from tree_sitter import Node

from graphsvc.analysis.shell.bash_parser import parse_bash

# zsh ties the array `path` to `PATH`.
_VARIABLE_NAMES = (b"path", b"PATH")


def is_search_path_overwritten(line: str) -> bool:
    pending = [parse_bash(line.encode(errors="replace"))] if "path" in line.lower() else []
    while pending:
        node = pending.pop()
        if any(name.text in _VARIABLE_NAMES for name in _get_overwritten_names(node)):
            return True
        pending += node.named_children
    return False


def _get_overwritten_names(node: Node) -> list[Node]:
    if node.type == "for_statement":
        return node.children_by_field_name("variable")
    if node.type == "variable_assignment":
        text = (node.text or b"").lower()
        is_extended = any(part in text for part in (b"$path", b"${path", b"path+="))
        return [] if is_extended else node.children_by_field_name("name")
    if node.type == "declaration_command" and node.children[0].type != "export":
        return node.named_children
    is_read = node.type == "command" and any(name.text == b"read" for name in node.children_by_field_name("name"))
    return node.children_by_field_name("argument") if is_read else []
