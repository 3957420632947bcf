"""Implements make's stateless text functions, `%` patterns and reference-aware splitting."""

import posixpath
import re
from collections.abc import Callable, Iterator
from itertools import zip_longest

_CLOSING_BRACKETS = {"(": ")", "{": "}"}


def match_stem(pattern: str, word: str) -> str | None:
    """Return the part of `word` that `%` in `pattern` matches, or None if `word` does not match."""
    prefix, percent, suffix = pattern.partition("%")
    if not percent:
        return "" if word == pattern else None
    is_match = len(word) >= len(prefix) + len(suffix) and word.startswith(prefix) and word.endswith(suffix)
    return word[len(prefix) : len(word) - len(suffix)] if is_match else None


def substitute_pattern(pattern: str, replacement: str, text: str) -> str:
    def substitute_word(word: str) -> str:
        stem = match_stem(pattern, word)
        return word if stem is None else replacement.replace("%", stem, "%" in pattern)

    return " ".join(map(substitute_word, text.split()))


def find_closing_bracket(text: str, opening_offset: int) -> int:
    """Return the offset of the bracket that closes the one at `opening_offset`, or -1."""
    opener, depth = text[opening_offset], 0
    for match in re.compile(f"[{opener}{_CLOSING_BRACKETS[opener]}]").finditer(text, opening_offset):
        depth += 1 if match[0] == opener else -1
        if depth == 0:
            return match.start()
    return -1


def _iter_delimiter_offsets(text: str, delimiters: str, *, brackets: str = "") -> Iterator[int]:
    """Yield the offsets of `delimiters` that are not escaped, nor inside `$(...)` or one of `brackets`."""
    pattern, offset = re.compile(rf"\\[\\#:]|\$[$({{]|[{re.escape(delimiters + brackets)}]"), 0
    while match := pattern.search(text, offset):
        offset = match.end()
        if match[0][-1] in _CLOSING_BRACKETS:
            offset = max(offset, find_closing_bracket(text, offset - 1) + 1)
        elif len(match[0]) == 1:
            yield match.start()


def partition_outside_references(text: str, delimiters: str, *, brackets: str = "") -> tuple[str, str, str]:
    """Like `str.partition`, at the first character in `delimiters` that is outside any variable reference."""
    offset = next(_iter_delimiter_offsets(text, delimiters, brackets=brackets), len(text))
    return text[:offset], text[offset : offset + 1], text[offset + 1 :]


def _map_words(transform: Callable[[str], str]) -> Callable[[str], str]:
    return lambda text: " ".join(filter(None, map(transform, text.split())))


def _filter_words(patterns: str, text: str, *, keep: bool) -> str:
    exact = set(patterns.split())
    stem_patterns = [pattern for pattern in exact if "%" in pattern]
    matches = (
        (word, word in exact or any(match_stem(pattern, word) is not None for pattern in stem_patterns))
        for word in text.split()
    )
    return " ".join(word for word, is_match in matches if is_match == keep)


def _get_suffix(word: str) -> str:
    _, dot, extension = posixpath.basename(word).rpartition(".")
    return dot and dot + extension


def _slice_words(first: str, last: str, text: str) -> str:
    start, end = (int(number) if re.fullmatch(r"\s*[0-9]{1,9}\s*", number) else 0 for number in (first, last))
    return " ".join(text.split()[max(start - 1, 0) : end])


TEXT_FUNCTIONS: dict[str, tuple[int, Callable[..., str]]] = {
    "subst": (3, lambda old, new, text: text.replace(old, new) if old else text + new),
    "patsubst": (3, lambda pattern, new, text: substitute_pattern(pattern.strip(), new, text)),
    "strip": (1, _map_words(str)),
    "findstring": (2, lambda substring, text: substring if substring in text else ""),
    "filter": (2, lambda patterns, text: _filter_words(patterns, text, keep=True)),
    "filter-out": (2, lambda patterns, text: _filter_words(patterns, text, keep=False)),
    "sort": (1, lambda text: " ".join(sorted(set(text.split())))),
    "word": (2, lambda number, text: _slice_words(number, number, text)),
    "wordlist": (3, _slice_words),
    "words": (1, lambda text: str(len(text.split()))),
    "firstword": (1, lambda text: "".join(text.split()[:1])),
    "lastword": (1, lambda text: "".join(text.split()[-1:])),
    "dir": (1, _map_words(lambda word: word[: word.rfind("/") + 1] or "./")),
    "notdir": (1, _map_words(posixpath.basename)),
    "suffix": (1, _map_words(_get_suffix)),
    "basename": (1, _map_words(lambda word: word.removesuffix(_get_suffix(word)))),
    "addsuffix": (2, lambda suffix, text: " ".join(word + suffix for word in text.split())),
    "addprefix": (2, lambda prefix, text: " ".join(prefix + word for word in text.split())),
    "join": (2, lambda left, right: " ".join(map("".join, zip_longest(left.split(), right.split(), fillvalue="")))),
}
"""Maps a make function's name to its argument count and implementation."""
