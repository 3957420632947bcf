"""Reduces the text of a request to search terms: masks the values that vary between runs, and stems the words."""

import re
from functools import lru_cache

import Stemmer

from graphsvc.analysis.lookup_tables import get_phrases, get_word_set

MASK = "…"
MAX_TEXT_LENGTH = 3000

_STOP_WORDS = get_word_set("english", "stop_words") | get_word_set("english", "dates")
_WORD = re.compile(r"[^\W\d_]{2,}")
# Thai, Japanese and Chinese have no spaces between words, so character bigrams are used as terms.
_UNSPACED_TEXT = re.compile(r"[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]{3,}")
_VALUE = re.compile(
    r"""```.*?(?:```|$)
      | `[^`\n]*`
      | \[[^\]\n]{0,300}\]\([^)\s]*\)
      | (?<!\w)['‘](?:[^'’]|(?<=\w)['’](?=\w)|(?<=\s)'[^'\n]{1,100}'){0,600}?['’](?!\w)
      | ["“][^"”\n]{0,600}["”]
      | (?<![!-~])(?!/[a-z][\w:-]*(?:\s|$))[!-~]*?(?:[\d@_/\\]|\w\.[a-z]{1,4}\b)(?:[!-~]*[\w/])?
      | (?<=[a-z,][ ])[A-Z][a-z]+\w*""",
    re.DOTALL | re.VERBOSE,
)


@lru_cache(maxsize=100_000)
def stem_word(word: str) -> str:
    # A stemmer has state, so threads cannot share one.
    return str(Stemmer.Stemmer("english").stemWord(word))


_SYNONYMS = {
    stem_word(word): stem_word(group.split()[0])
    for group in get_phrases("english", "synonyms")
    for word in group.split()
}


def normalize_term(word: str) -> str:
    """Return the stem of the lower-case `word`, or that of its canonical synonym."""
    stem = stem_word(word[:40])
    return _SYNONYMS.get(stem, stem)


def mask_values(text: str) -> str:
    """Replace code, links, quotations, paths, numbers and proper names with `MASK`, and truncate a long `text`."""
    return _VALUE.sub(MASK, text[:MAX_TEXT_LENGTH])


def count_words(text: str) -> int:
    """Count the words of `text`. In a script without spaces, every two characters count as one word."""
    unspaced_count = sum((len(segment) + 1) // 2 for segment in _UNSPACED_TEXT.findall(text))
    return unspaced_count + sum(any(map(str.isalnum, word)) for word in _UNSPACED_TEXT.sub(" ", text).split())


def extract_terms(text: str) -> frozenset[str]:
    """Return the normalized terms of `text`, without stop words."""
    bigrams = [
        segment[index : index + 2] for segment in _UNSPACED_TEXT.findall(text) for index in range(len(segment) - 1)
    ]
    words = set(_WORD.findall((_UNSPACED_TEXT.sub(" ", text) if bigrams else text).lower()))
    return frozenset([*map(normalize_term, words - _STOP_WORDS), *bigrams])
