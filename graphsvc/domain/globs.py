"""Matches relative paths against shell patterns, without reading the file system."""

import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

MAX_BRACE_ALTERNATIVES = 32
MAX_PATTERN_LENGTH = 1000

_WILDCARD = re.compile(r"[*?\[]")
_BRACE_LIST = re.compile(r"(?<!\$)\{([^{},]*,[^{}]*)\}")


def expand_braces(word: str) -> list[str]:
    """For `a/{b,c}.py`, return `a/b.py` and `a/c.py`. Past `MAX_BRACE_ALTERNATIVES`, the rest are omitted."""
    pending, words = [word], list[str]()
    while pending and len(words) < MAX_BRACE_ALTERNATIVES:
        word = pending.pop()
        if len(word) <= MAX_PATTERN_LENGTH and (match := _BRACE_LIST.search(word)):
            parts = match[1].split(",")[:MAX_BRACE_ALTERNATIVES]
            pending += (word[: match.start()] + part + word[match.end() :] for part in reversed(parts))
        else:
            words.append(word)
    return words


def has_wildcard(word: str) -> bool:
    return _WILDCARD.search(word) is not None


def filter_by_glob(paths: Iterable[str], pattern: str) -> list[str]:
    """Return those of `paths` that `pattern` matches, or none if it has no wildcard. `**/` matches any directories."""
    if len(pattern) > MAX_PATTERN_LENGTH or not (wildcard := _WILDCARD.search(pattern)):
        return []
    prefix = pattern[: wildcard.start()]
    head, is_recursive, tail = pattern.partition("**/")
    head_patterns, tail_patterns = ([segment for segment in part.split("/") if segment] for part in (head, tail))

    def matches_path(path: str) -> bool:
        segments = path.split("/")
        skipped_count = len(segments) - len(head_patterns) - len(tail_patterns)
        if is_recursive and skipped_count > 0:
            del segments[len(head_patterns) : len(head_patterns) + skipped_count]
        return _matches_segments(segments, [*head_patterns, *tail_patterns])

    return [path for path in paths if path.startswith(prefix) and matches_path(path)]


def _matches_segments(segments: Sequence[str], patterns: Sequence[str]) -> bool:
    """As in a shell, no wildcard matches the leading dot of a name."""
    return len(segments) == len(patterns) and all(
        fnmatchcase(segment, pattern) and (pattern.startswith(".") or not segment.startswith("."))
        for segment, pattern in zip(segments, patterns, strict=True)
    )
