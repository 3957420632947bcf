"""Finds the text of an episode that matches a query best, and cuts a snippet from it."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from graphsvc.analysis.projects.workspace_paths import get_session_workspace
from graphsvc.analysis.steps import analyze_turn
from graphsvc.domain.display import remove_graphsvc_output
from graphsvc.domain.sessions import Call, Outcome, Session, Turn
from graphsvc.domain.steps import Step
from graphsvc.sessions.models import Match, MatchSource, format_call_anchor, format_turn_anchor
from graphsvc.sessions.recoveries import find_next_success
from graphsvc.sessions.search_queries import contains_word, get_prefix
from graphsvc.sessions.search_terms import Word, extract_terms, remove_accents
from graphsvc.sessions.timelines import format_call, summarize_outcome

SNIPPET_LENGTH = 240
SNIPPET_LEAD_LENGTH = 60
MAX_SCANNED_WORDS = 40
MAX_OCCURRENCES = 200

_SOURCE_RANKS = {source: -index for index, source in enumerate(MatchSource)}
_INCIDENTAL_OUTPUT_RANK = -len(MatchSource)
"""For a failed call that has the words outside its error line."""


class _Passage(NamedTuple):
    source: MatchSource
    anchor: str
    text: str
    call_index: int | None = None
    """The index among all calls of the episode."""


def find_match(session: Session, words: Sequence[Word]) -> Match | None:
    """Return the best match in `session`, which holds the turns of one episode with their node ids as `Turn.id`."""
    workspace = get_session_workspace(session)
    calls = [
        (format_call_anchor(turn.id, index), call) for turn in session.turns for index, call in enumerate(turn.calls)
    ]

    def analyze_calls(selected_calls: Sequence[Call]) -> tuple[Step, ...]:
        return analyze_turn(session, Turn("window", 0, calls=tuple(selected_calls)), workspace).steps

    best: tuple[tuple[int, int], _Passage, list[Word]] | None = None
    for upper_bound, passage in _rank_passages(session, calls, words):
        if best and upper_bound <= best[0]:
            break
        terms, rank = extract_terms([remove_graphsvc_output(passage.text)]), upper_bound[1]
        found_words = [word for word in words if contains_word(terms, word)]
        if passage.source is MatchSource.ERROR and passage.call_index is not None:
            # Only the output of a failed call is indexed, and only analysis tells which calls failed.
            if not (errors := [step.error for step in analyze_calls([calls[passage.call_index][1]]) if step.error]):
                continue
            error_terms = extract_terms(errors)
            if not any(contains_word(error_terms, word) for word in found_words):
                rank = _INCIDENTAL_OUTPUT_RANK
        if found_words and (not best or (len(found_words), rank) > best[0]):
            best = (len(found_words), rank), passage, found_words
    if not best:
        return None
    _, passage, found_words = best
    missing_words = tuple(word.spelling for word in words if word not in found_words)
    if passage.call_index is None:
        return Match(passage.source, passage.anchor, extract_snippet(passage.text, found_words), missing_words)
    call = calls[passage.call_index][1]
    command = format_call(call, workspace)
    outcome, error = summarize_outcome(call, analyze_calls([call]))
    text = _select_error_text(call.output, error, command, found_words) if error else command
    recovery = find_next_success(calls[passage.call_index :], analyze_calls, workspace) if error else None
    return Match(
        MatchSource.ERROR if error else MatchSource.CALL,
        passage.anchor,
        extract_snippet(text, found_words),
        missing_words,
        command=extract_snippet(command, found_words),
        outcome=Outcome.FAILED if error else outcome,
        recovery=recovery,
    )


def extract_snippet(text: str, words: Sequence[Word] = (), length: int = SNIPPET_LENGTH) -> str:
    """Return the `length` characters of `text` that have the most of `words`, on one line. `…` marks each cut."""
    text = " ".join(text.split())
    if len(text) <= length:
        return text
    needles = [needle for word in words[:MAX_SCANNED_WORDS] for needle in _list_needles(word)]
    pattern = "|".join(map(re.escape, sorted(needles, key=len, reverse=True)))
    matches = list(islice(re.finditer(pattern, text, re.IGNORECASE), MAX_OCCURRENCES)) if needles else []

    def count_words(start: int) -> int:
        return len({match[0].lower() for match in matches if start <= match.start() and match.end() <= start + length})

    starts = (min(max(match.start() - SNIPPET_LEAD_LENGTH, 0), len(text) - length) for match in matches)
    start = max((0, *starts), key=count_words)
    if start:
        start = max(start, text.find(" ", start, start + SNIPPET_LEAD_LENGTH // 2) + 1)
    end = start + length
    return f"{'…' if start else ''}{text[start:end].rstrip()}{'…' if end < len(text) else ''}"


def _rank_passages(
    session: Session, calls: Sequence[tuple[str, Call]], words: Sequence[Word]
) -> list[tuple[tuple[int, int], _Passage]]:
    """Return the passages, best first, each with an upper bound of its word count and the rank of its source."""
    needles = [(index, needle) for index, word in enumerate(words) for needle in _list_needles(word)]

    def compute_upper_bound(passage: _Passage) -> tuple[int, int]:
        # Calls are most of the text, and normalizing them is slow. Their accents must be those of the query.
        text = (remove_accents(passage.text) if passage.call_index is None else passage.text).casefold()
        return len({index for index, needle in needles if needle in text}), _SOURCE_RANKS[passage.source]

    ranked = ((compute_upper_bound(passage), passage) for passage in _iterate_passages(session, calls))
    return sorted((pair for pair in ranked if pair[0][0]), key=lambda pair: pair[0], reverse=True)


def _iterate_passages(session: Session, calls: Sequence[tuple[str, Call]]) -> Iterator[_Passage]:
    for turn in session.turns:
        yield _Passage(MatchSource.REQUEST, format_turn_anchor(turn.id), turn.prompt)
        yield _Passage(MatchSource.REPLY, format_turn_anchor(turn.id), turn.reply)
    for index, (anchor, call) in enumerate(calls):
        text = call.command or " ".join((call.tool, *call.paths, *map(str, call.arguments.values())))
        yield _Passage(MatchSource.CALL, anchor, text, index)
        if call.output and (call.command or call.outcome is not Outcome.OK):
            yield _Passage(MatchSource.ERROR, anchor, f"{text}\n{call.output}", index)
        if call.feedback:
            yield _Passage(MatchSource.REQUEST, anchor, call.feedback)


def _select_error_text(output: str, error_line: str, command: str, words: Sequence[Word]) -> str:
    """Return `error_line`, unless the rest of `output` has words that neither it nor `command` has."""
    terms = extract_terms([error_line, command])
    return error_line if all(contains_word(terms, word) for word in words) else output


def _list_needles(word: Word) -> tuple[str, ...]:
    """Return substrings, of which a text that contains `word` has at least one."""
    accented_spellings = () if word.spelling.isascii() else (word.spelling.casefold(),)
    return (get_prefix(word) or word.term, *word.parts[:1], *accented_spellings)
