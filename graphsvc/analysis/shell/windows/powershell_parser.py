"""Parses PowerShell with tree-sitter. The grammar is loaded on first use."""

import re
from functools import cache

from tree_sitter import Language, Node

from graphsvc.analysis.shell.bounded_parsing import parse_bounded

# The grammar misparses these in the arguments of a program. Each match is overwritten with its mask character.
_MASKS = [
    # `--`, `--name="a b"`, `-Dname="a b"` and a lone `-`.
    (rb"""(?<=[ \t])(?:--(?![%$])|-(?=[\w.:=]{1,80}["']|[ \t]{0,8}(?:$|[-;|)}<>&\r\n])|[ \t][A-Za-z./]))""", b"_"),
    # `stash@{0}`, and the scope of an npm package.
    (rb"(?<=\w)@\{[\w.-]{1,40}\}|(?<=[ \t])@(?=[\w.-]{1,80}/)", b"_"),
    (rb"(?<=[ \t])1(?=>[^&])", b" "),
    # The background operator.
    (rb"(?<=[\w\"'] )&(?=[ \t]{0,8}(?:$|[;\r\n]))", b";"),
]


def parse_powershell(source: bytes) -> Node:
    """Return the syntax tree. Read a node's text from `source` by its offsets, since the tree holds masked text."""
    for pattern, mask in _MASKS:
        source = _apply_mask(source, pattern, mask)
    return parse_bounded(_load_language(), source + b"\n")


def _apply_mask(source: bytes, pattern: bytes, mask: bytes) -> bytes:
    return re.sub(pattern, lambda match: mask * len(match[0]), source)


@cache
def _load_language() -> Language:
    import tree_sitter_pwsh

    return Language(tree_sitter_pwsh.language())
