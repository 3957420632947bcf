"""Runs a tree-sitter parser with a bounded amount of work.

Parse time is quadratic on some malformed input: a lexer may scan to the end of the text from every position, and error
recovery may copy all earlier errors at each new one. The bounds count work, which unlike a timeout is deterministic.
"""

from tree_sitter import Language, Node, Parser

MAX_PASSES = 30
"""How many times the lexer may read the whole source."""

_MAX_UNBOUNDED_BYTES = 2000
_CHUNK_BYTES = 256
_OPERATIONS_PER_PROGRESS_REPORT = 100


def parse_bounded(language: Language, source: bytes, max_operations: int | None = None) -> Node:
    """Return the root node of `source`. Past `MAX_PASSES` or `max_operations`, the parser sees the end of input.

    Take a node's text by slicing `source`, since `Node.text` calls the same bounded reader.
    """
    if len(source) <= _MAX_UNBOUNDED_BYTES:
        return Parser(language).parse(source).root_node
    remaining_chunks = MAX_PASSES * len(source) // _CHUNK_BYTES
    operation_count = 0

    def read_chunk(offset: int, _position: object) -> bytes:
        nonlocal remaining_chunks
        remaining_chunks -= 1
        is_exhausted = remaining_chunks <= 0 or (max_operations is not None and operation_count > max_operations)
        return b"" if is_exhausted else source[offset : offset + _CHUNK_BYTES]

    def count_operations(_offset: int, _has_error: bool) -> bool:
        nonlocal operation_count
        operation_count += _OPERATIONS_PER_PROGRESS_REPORT
        # True would cancel the parse and discard the tree.
        return False

    return Parser(language).parse(read_chunk, progress_callback=count_operations).root_node
