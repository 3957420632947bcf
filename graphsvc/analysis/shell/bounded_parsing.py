"""Runs a tree-sitter parser with bounded work, because it takes quadratic time on some input."""

from tree_sitter import Language, Node, Parser

MAX_PIPES = 20_000
MAX_PASSES = 30

_MAX_UNMETERED_BYTES = 2000
_CHUNK_BYTES = 256


def parse_bounded(language: Language, source: bytes) -> Node:
    """Return the syntax tree. The input is truncated after `MAX_PIPES` pipes or `MAX_PASSES` reads of its length."""
    if len(source) <= _MAX_UNMETERED_BYTES:
        return Parser(language).parse(source).root_node
    source = b"|".join(source.split(b"|", MAX_PIPES)[:MAX_PIPES])
    remaining_chunks = MAX_PASSES * len(source) // _CHUNK_BYTES

    def read_chunk(offset: int, _: object) -> bytes:
        nonlocal remaining_chunks
        remaining_chunks -= 1
        return source[offset : offset + _CHUNK_BYTES] if remaining_chunks > 0 else b""

    return Parser(language).parse(read_chunk).root_node
