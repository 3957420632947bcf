"""Parses Bash with tree-sitter."""

import re

import tree_sitter_bash
from tree_sitter import Language, Node

from graphsvc.analysis.shell.bounded_parsing import parse_bounded

_BASH = Language(tree_sitter_bash.language())
_HERE_DOCUMENT = rb"""(?<!<)(<<-? ?(?:\w{1,80}|'\w{1,80}'|"\w{1,80}"))"""
_REDIRECTS = rb"((?: {0,3}[\d&]?>>?&? ?[^\s|;&<>]{1,200}){1,4})"
# The grammar misparses each pattern. Its replacement is equivalent in a shell.
_REWRITES = [
    (re.compile(_HERE_DOCUMENT + rb"(?=[|&>])"), rb"\1 "),
    (re.compile(_HERE_DOCUMENT + _REDIRECTS + rb"(?= {0,3}(?:\||&&))"), rb"\2 \1 "),
    (re.compile(rb"(?m)^" + _HERE_DOCUMENT + rb" ([\w ./=-]{1,200})$"), rb"\2 \1"),
]


def parse_repaired(source: bytes) -> tuple[bytes, Node]:
    """Return the text that was parsed and its tree. Here-document operators are respelled if that avoids an error."""
    root = parse_bash(source)
    if b"<<" not in source or not root.has_error:
        return source, root
    repaired = source
    for pattern, replacement in _REWRITES:
        repaired = pattern.sub(replacement, repaired)
    if repaired != source and not (repaired_root := parse_bash(repaired)).has_error:
        return repaired, repaired_root
    return source, root


def parse_bash(source: bytes) -> Node:
    return parse_bounded(_BASH, source)
