"""Finds possible entity names in prompts, and "A depends on B" claims with spaCy's rule-based matcher."""

import re
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from graphsvc.analysis.lookup_tables import get_word_set

if TYPE_CHECKING:
    from spacy.language import Language
    from spacy.matcher import Matcher
    from spacy.tokens import Span

type TokenPattern = list[dict[str, Any]]

_TYPE_NOUNS, _STOP_WORDS = get_word_set("entities", "nouns"), get_word_set("english", "stop_words") | {"both"}
_NAME = r"@?\w(?:[\w./-]*\w)?"
_NAME_LIKE = re.compile(_NAME)
_CONTRACTION = re.compile(r"\b\w+n['’]t")
_TOKEN = re.compile(rf"{_CONTRACTION.pattern}|{_NAME}|\S")
_SENTENCE = re.compile(r"(?:[^.!?;:\n]|[.:](?=\S))+\??")
_DEPENDENCY_VERB = re.compile(r"(?i)\b(?:depends?|rel(?:y|ies)) (?:up)?on\b")
_NON_ASSERTION = re.compile(
    r"(?i)\?|n['’]t\b|\b(?:not|no|never|nothing|none|neither|if|whether|unless|should|would|could|might|may|will|must|maybe"
    r"|used to|make|ensure|wrong|false|why|what|which|how)\b|^\W*(?:does|do|is|can)\b"
)


class DependencyClaim(Struct, frozen=True):
    dependent: str
    dependency: str
    is_explicit: bool
    """Whether the claim is the whole sentence, or contains a type noun such as "service"."""


def extract_candidate_names(text: str) -> frozenset[str]:
    """Return the lower-case tokens in `text` that have the form of a name."""
    return frozenset(_NAME_LIKE.findall(_CONTRACTION.sub(" ", text.lower())))


def extract_claims(text: str) -> Iterator[DependencyClaim]:
    """Yield the dependencies that `text` asserts. Questions, negations, wishes and conditionals are skipped."""
    for sentence in _SENTENCE.findall(text) if _DEPENDENCY_VERB.search(text) else ():
        if _DEPENDENCY_VERB.search(sentence) and not _NON_ASSERTION.search(sentence):
            document = load_language().make_doc(sentence)
            for span in _build_claim_matcher()(document, as_spans=True):
                yield from _parse_claims(span, is_whole_sentence=len(span) == len(document))


def _parse_claims(span: Span, *, is_whole_sentence: bool) -> Iterator[DependencyClaim]:
    """Yield a claim for each subject and object in a matched `span`, unless the last object is part of a longer
    phrase.
    """
    preposition_index = next(index for index, token in enumerate(span) if token.lower_ in ("on", "upon"))
    following = span.doc[span.end : span.end + 1]
    if following.text and following.text.lower() not in _STOP_WORDS and following.text[0].isalnum():
        return
    subjects, objects = _extract_names(span[: preposition_index - 1]), _extract_names(span[preposition_index + 1 :])
    has_type_noun = any(token.lower_ in _TYPE_NOUNS for token in span)
    yield from (
        DependencyClaim(subject, dependency, is_whole_sentence or has_type_noun)
        for subject in subjects
        for dependency in objects
    )


def _extract_names(span: Span) -> list[str]:
    """Return the names in `span`. A type noun is dropped after a name ("billing service") and kept alone ("the
    api").
    """
    tokens = [token for token in span if token.lower_ not in _STOP_WORDS and _NAME_LIKE.fullmatch(token.text)]
    name_indexes = {token.i for token in tokens}
    return [token.text for token in tokens if not (token.lower_ in _TYPE_NOUNS and token.i - 1 in name_indexes)]


@cache
def load_language() -> Language:
    """Return a blank English pipeline whose tokenizer keeps `orders-db` and `@shop/core` whole and drops quotes."""
    import spacy
    from spacy.tokens import Doc

    language = spacy.blank("en")
    language.tokenizer = lambda text: Doc(
        language.vocab, [token for token in _TOKEN.findall(text) if token not in "`\"'*“”"]
    )
    return language


@cache
def _build_claim_matcher() -> Matcher:
    from spacy.matcher import Matcher

    verbs = ["depends", "depend", "relies", "rely"]
    name: TokenPattern = [
        {"LOWER": {"IN": ["the", "our"]}, "OP": "?"},
        {"TEXT": {"REGEX": f"^{_NAME}$"}, "LOWER": {"NOT_IN": [*_STOP_WORDS, *verbs]}},
        {"LOWER": {"IN": list(_TYPE_NOUNS)}, "OP": "?"},
    ]
    conjoined_name: TokenPattern = [{"LOWER": {"IN": [",", "and"]}, "OP": "{1,2}"}, *name]
    verb: TokenPattern = [
        {"LOWER": {"IN": ["also", "still", "both"]}, "OP": "?"},
        {"LOWER": {"IN": verbs}},
        {"LOWER": {"IN": ["on", "upon"]}},
    ]
    patterns = [
        name + conjoined_name * subject_count + verb + name + conjoined_name * object_count
        for subject_count in range(2)
        for object_count in range(4)
    ]
    matcher = Matcher(load_language().vocab)
    matcher.add("claim", patterns, greedy="LONGEST")
    return matcher
