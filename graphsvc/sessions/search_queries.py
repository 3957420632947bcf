"""Converts any text to Lucene queries for the index `episode_terms`. No character of the text is read as syntax."""

import re
from collections.abc import Sequence, Set

from graphsvc.sessions.search_terms import Word, compute_file_term, compute_session_term, iterate_words, list_pair_terms

MAX_QUERY_LENGTH = 20_000
MAX_WORDS = 200
MAX_SESSION_CLAUSES = 200
"""Lucene accepts 1,024 clauses, and each word has one for each of the three fields and one for its pair."""
MAX_EXPANDED_WORDS = 12
"""In a longer query, words match only exactly: not by prefix, and not by their parts."""
MAX_PARTS = 5
MAX_KEYWORDS = 3
"""A query of up to this many words returns partial matches only if no episode has all of them."""
MIN_PREFIX_LENGTH = 4
SAME_ERROR_BOOST = 3

_INFLECTION = re.compile(rf"(?<=\w{{{MIN_PREFIX_LENGTH}}})(?:ing|ed|(?<=[hsx])es|(?<!s)s)$")


def parse_query(text: str) -> list[Word]:
    """Return the distinct words of `text`. A long text keeps its start and its end, where errors are stated."""
    if len(text) > MAX_QUERY_LENGTH:
        text = f"{text[: MAX_QUERY_LENGTH // 2]} {text[-MAX_QUERY_LENGTH // 2 :]}"
    all_words = list(iterate_words(text, is_query=True))
    words_by_term: dict[str, Word] = {}
    for word, pair_term in zip(all_words, ["", *list_pair_terms(all_words)], strict=False):
        words_by_term.setdefault(word.term, word._replace(pair_term=pair_term))
    words = list(words_by_term.values())
    if len(words) > MAX_WORDS:
        words = words[: MAX_WORDS // 2] + words[-MAX_WORDS // 2 :]
    return [word if 1 < len(word.parts) <= MAX_PARTS else word._replace(parts=()) for word in words]


def get_prefix(word: Word) -> str | None:
    """Return the start that a longer term must have to match `word`, or None if `word` matches only exactly."""
    # Only a script without spaces has words of one character.
    return _INFLECTION.sub("", word.term) if len(word.term) >= MIN_PREFIX_LENGTH or len(word.term) == 1 else None


def contains_word(terms: Set[str], word: Word) -> bool:
    """Whether a text with `terms` matches the query clause of `word`."""
    if word.term in terms or (word.parts and terms >= set(word.parts)):
        return True
    prefix = get_prefix(word)
    return prefix is not None and any(term.startswith(prefix) for term in terms)


def build_conjunction(words: Sequence[Word], tenant_prefix: str) -> str:
    """Return the query for the episodes that have all of `words`."""
    clauses = (f"+{_build_word_clause(word, tenant_prefix)}" for word in words)
    return " ".join((*clauses, *_build_pair_clauses(words, tenant_prefix)))


def build_disjunction(words: Sequence[Word], tenant_prefix: str) -> str:
    """Return the query for the episodes that have any of `words`. Those that have all of them score higher."""
    if len(words) > MAX_EXPANDED_WORDS:
        clauses = [_build_term_clause(tenant_prefix + word.term) for word in words]
        if len(words) <= MAX_WORDS // 2:
            clauses.append(f"({' '.join(f'+({clause})' for clause in clauses)})^2")
    else:
        clauses = [_build_word_clause(word, tenant_prefix) for word in words]
        clauses.append(f"({build_conjunction(words, tenant_prefix)})")
    return " ".join((*clauses, *_build_pair_clauses(words, tenant_prefix)))


def add_session_filter(lucene_query: str, session_ids: Sequence[str], tenant_prefix: str) -> str:
    """Return a query with the same scores that matches only in up to `MAX_SESSION_CLAUSES` sessions."""
    clauses = (f"work_terms:{tenant_prefix}{compute_session_term(session_id)}" for session_id in session_ids)
    return f"+({lucene_query}) +({' '.join(clauses)})^0"


def build_file_query(file_name: str, tenant_prefix: str) -> str:
    return f"work_terms:{tenant_prefix}{compute_file_term(file_name)}"


def _build_pair_clauses(words: Sequence[Word], tenant_prefix: str) -> list[str]:
    """Return clauses for the errors with two adjacent `words`, and one for those that have all of them in order."""
    terms = [f"error_terms:{tenant_prefix}{word.pair_term}" for word in words if word.pair_term]
    clauses = [f"{term}^3" for term in terms]
    if terms and len(words) <= MAX_WORDS // 2:
        clauses.append(f"({' '.join(f'+{term}' for term in terms)})^{SAME_ERROR_BOOST}")
    return clauses


def _build_word_clause(word: Word, tenant_prefix: str) -> str:
    alternatives = [_build_term_clause(tenant_prefix + word.term)]
    if prefix := get_prefix(word):
        # A prefix query has a constant score, so each matched word counts even in a very long episode.
        alternatives.append(f"{tenant_prefix}{prefix}*")
    if word.parts:
        alternatives.append(f"({' '.join(f'+{tenant_prefix}{part}' for part in word.parts)})^0.3")
    return f"({' '.join(alternatives)})"


def _build_term_clause(term: str) -> str:
    return f"request_terms:{term}^2 error_terms:{term}^2 work_terms:{term}"
