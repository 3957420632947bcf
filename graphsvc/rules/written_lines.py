"""Collects a project's instruction lines and memory notes, and finds those that state a rule."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from msgspec import Struct

from graphsvc.analysis.user_messages import is_distillation_turn
from graphsvc.domain.episodes import Episode
from graphsvc.domain.instructions import is_memory_file
from graphsvc.rules.evidence import WrittenLine
from graphsvc.rules.matching import Signature, build_signature, is_same_rule

MAX_PROJECT_LINES = 500
MIN_CONTAINED_TERMS = 3
MEMORY_NAME = "A memory note"

_SENTENCE_END = re.compile(r"(?<=[.!?;:])\s+")


class SeenLine(Struct, frozen=True):
    line: WrittenLine
    last_seen_at: float


def extract_written_lines(episodes: Sequence[Episode]) -> Iterator[SeenLine]:
    """Yield the lines that the `episodes` of one session show."""
    for episode in episodes:
        for turn in episode.turns:
            for file in turn.instructions if turn.instructions and not is_distillation_turn(turn) else ():
                is_memory_note = is_memory_file(file.path)
                name = MEMORY_NAME if is_memory_note else posixpath.basename(file.path.replace("\\", "/"))
                # A file that was loaded before the turn's first call also precedes the turn's prompt.
                seen_at = turn.started_at and turn.started_at - (0 if file.after_calls else 1)
                for text in file.lines:
                    yield SeenLine(WrittenLine(name, text, episode.session_id, seen_at, is_memory_note), seen_at or 0)


def merge_seen_lines(seen_lines: Iterable[SeenLine]) -> list[SeenLine]:
    """Return the `MAX_PROJECT_LINES` most recently seen lines, each as the earliest session showed it."""
    merged: dict[tuple[str, str], SeenLine] = {}
    for seen in seen_lines:
        earlier = merged.get(key := (seen.line.file_name, seen.line.text), seen)
        first = min(earlier.line, seen.line, key=lambda line: (line.seen_at or 0, line.session_id))
        merged[key] = SeenLine(first, max(earlier.last_seen_at, seen.last_seen_at))
    return sorted(merged.values(), key=lambda seen: (-seen.last_seen_at, seen.line.text))[:MAX_PROJECT_LINES]


def find_matching_lines(text: str, lines: Iterable[WrittenLine]) -> list[WrittenLine]:
    """Return the `lines` with a sentence that has nearly the same words as the rule `text`, or all of its words."""
    signature = build_signature(text)
    return [
        line for line in lines if any(_contains_rule(sentence, signature) for sentence in _build_signatures(line.text))
    ]


@lru_cache(maxsize=4 * MAX_PROJECT_LINES)
def _build_signatures(line: str) -> tuple[Signature, ...]:
    return tuple(map(build_signature, {line, *_SENTENCE_END.split(line)}))


def _contains_rule(sentence: Signature, rule: Signature) -> bool:
    is_contained = rule.terms <= sentence.terms and rule.literals <= sentence.literals
    return is_same_rule(sentence, rule) or (is_contained and len(rule.terms) >= MIN_CONTAINED_TERMS)
