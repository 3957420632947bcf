"""Splits text into the terms of the full-text index, and builds the indexed properties of an episode.

The index only splits at whitespace, so queries and episodes are tokenized by the same code, here. Each term is stored
once, after a short hash of the tenant's name: a search then reads only its tenant's postings and term frequencies.
"""

import base64
import posixpath
import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain, pairwise
from typing import NamedTuple

import xxhash

from graphsvc.domain.episodes import Episode
from graphsvc.domain.sessions import Outcome

MAX_TERM_LENGTH = 40
TENANT_PREFIX_LENGTH = 3

_READ_OUTCOMES = (Outcome.OK, Outcome.UNKNOWN)
_STOP_WORDS = frozenset(
    re.findall(
        r"\w+",
        """an and are as at be been but by can could did do does for from had has have how if in into is it its me my
        of on or our so than that the their them then there these they this those to us was we were what when where
        which who why will with would you your""",
    )
)
# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul. Their words are not separated by spaces, or have attached particles.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7af"
_UNSPACED += "\U00020000-\U0003ffff"
# `\w` does not match the vowel signs of Indic scripts.
_RUN = re.compile(f"([{_UNSPACED}]+)|((?:(?![{_UNSPACED}])[\\w\u0900-\u0963\u0966-\u0dff])+)")
_PART_BOUNDARY = re.compile(r"_+|(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_ACCENT = re.compile("[\u0300-\u036f]")
_SEPARATORS_TO_SPACES = bytes(
    byte if byte > 127 or chr(byte).isalnum() or byte == ord("_") else ord(" ") for byte in range(256)
)


class Word(NamedTuple):
    term: str
    parts: tuple[str, ...] = ()
    """The terms of the parts of an identifier: `retry` and `budget` for `retryBudget` and for `RETRY_BUDGET`."""
    spelling: str = ""
    pair_term: str = ""
    """In a query, the term for the preceding word together with this one."""


def build_search_properties(episode: Episode, tenant: str) -> dict[str, object]:
    """Return the properties of the node of `episode` that the index `episode_terms` covers, and `read_paths`."""
    request_terms = extract_terms(
        text for turn in episode.turns for text in (turn.full_prompt or turn.prompt, *turn.feedback)
    )
    error_terms = extract_terms({step.error_output or step.error for step in episode.steps})
    error_lines = {step.error for step in episode.steps}
    error_lines.update(diagnostic.message for step in episode.steps for diagnostic in step.diagnostics)
    error_terms.update(*(list_pair_terms(iterate_words(line)) for line in error_lines))
    work_terms = extract_terms([*(turn.reply for turn in episode.turns), *(step.text for step in episode.steps)])
    work_terms -= request_terms | error_terms
    read_paths = sorted(
        {
            path
            for step in episode.steps
            if step.read_paths and step.outcome in _READ_OUTCOMES
            for path in step.read_paths
        }
    )
    work_terms.update(compute_file_term(posixpath.basename(path)) for path in read_paths)
    work_terms.add(compute_session_term(episode.session_id))
    separator = f" {compute_tenant_prefix(tenant)}"
    fields = {"request_terms": request_terms, "error_terms": error_terms, "work_terms": work_terms}
    return {
        "read_paths": read_paths,
        **{name: separator.join(["", *sorted(terms)]).lstrip() for name, terms in fields.items()},
    }


def compute_session_term(session_id: str) -> str:
    """Return the term of all episodes of a session. No word starts with `_`, so no query text matches it."""
    return f"_s{xxhash.xxh32_hexdigest(session_id.encode(errors='replace'))}"


def compute_file_term(file_name: str) -> str:
    """Return the term of the episodes that read a file named `file_name`."""
    return f"_f{xxhash.xxh32_hexdigest(file_name.encode(errors='replace'))}"


def compute_tenant_prefix(tenant: str) -> str:
    """Tenants with the same prefix share term frequencies, but never results: queries also compare the name."""
    return base64.b64encode(xxhash.xxh3_64_digest(tenant.encode()), b"xy").decode()[:TENANT_PREFIX_LENGTH]


def extract_terms(texts: Iterable[str]) -> set[str]:
    """Return the terms of all words in `texts`, and of their parts."""
    # This runs over all imported text. Splitting bytes is several times faster than a regular expression.
    tokens = set("\n".join(texts).encode(errors="replace").translate(_SEPARATORS_TO_SPACES).split())
    return set(chain.from_iterable(map(_get_token_terms, tokens)))


def iterate_words(text: str, *, is_query: bool = False) -> Iterator[Word]:
    """Yield the words of `text` without stop words. A script without spaces gives each pair of adjacent characters.

    The last character of such a run is indexed alone too, so that a prefix query finds every single character.
    """
    for unspaced_run, identifier in _RUN.findall(remove_accents(text)):
        if unspaced_run:
            yield from (Word(pair, (), pair) for pair in map("".join, pairwise(unspaced_run)))
            if not is_query or len(unspaced_run) == 1:
                yield Word(unspaced_run[-1], (), unspaced_run[-1])
            continue
        parts = [part.casefold()[:MAX_TERM_LENGTH] for part in _PART_BOUNDARY.split(identifier) if part]
        if _is_searchable(term := "".join(parts)[:MAX_TERM_LENGTH]):
            yield Word(term, tuple(dict.fromkeys(filter(_is_searchable, parts))) if len(parts) > 1 else (), identifier)


def list_pair_terms(words: Iterable[Word]) -> list[str]:
    """Return a term for each two adjacent `words`. Error lines have them, so that the same error outranks its words."""
    return [f"{first.term}_{second.term}" for first, second in pairwise(words)]


def remove_accents(text: str) -> str:
    """Also replaces compatibility characters, such as full-width letters."""
    return (
        text if text.isascii() else unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", text)))
    )


def _is_searchable(term: str) -> bool:
    return len(term) > 1 and term not in _STOP_WORDS


@lru_cache(maxsize=16384)
def _get_token_terms(token: bytes) -> tuple[str, ...]:
    if token.isalnum() and (token[1:].islower() or token.isdigit()):
        term = token[:MAX_TERM_LENGTH].decode().lower()
        return (term,) if _is_searchable(term) else ()
    return tuple(term for word in iterate_words(token.decode()) for term in (word.term, *word.parts))
