"""Optional extractors, which find entity names in prompts that no step or manifest has named."""

import re
from collections.abc import Sequence
from enum import StrEnum
from functools import cached_property
from typing import TYPE_CHECKING, Protocol

from graphsvc.analysis.lookup_tables import get_word_set
from graphsvc.domain.entities import EntityKind
from graphsvc.domain.errors import InvalidInputError, UnavailableError
from graphsvc.entities.models import Mention

if TYPE_CHECKING:
    from spacy.language import Language

_CAPITALIZED_WORD = re.compile(r"\b[A-Z][A-Za-z0-9]{2,40}\b")
_COMMON_WORDS = frozenset().union(
    *(get_word_set("english", name) for name in ("stop_words", "dates", "imperatives", "reactions"))
)
_KIND_BY_SPACY_LABEL = {
    "PERSON": EntityKind.PERSON,
    "PER": EntityKind.PERSON,
    "ORG": EntityKind.OTHER,
    "PRODUCT": EntityKind.OTHER,
}


class Extractor(Protocol):
    """Returns one list of mentions for each text. `name` is stored with the results."""

    name: str

    def extract(self, texts: Sequence[str]) -> list[list[Mention]]: ...


class RegexExtractor:
    """Reports capitalized words that are not common English, with a confidence below the default threshold."""

    name = "regex"

    def extract(self, texts: Sequence[str]) -> list[list[Mention]]:
        words_by_text = (dict.fromkeys(_CAPITALIZED_WORD.findall(text)) for text in texts)
        return [
            [Mention(word, EntityKind.OTHER, 0.4) for word in words if word.lower() not in _COMMON_WORDS]
            for words in words_by_text
        ]


class StatisticalExtractor:
    """Reports a spaCy pipeline's named entities. spaCy has no confidence, so a fixed one above the default threshold
    is used.
    """

    def __init__(self, language: Language) -> None:
        self.name = f"spacy {language.meta['name']}"
        self._language = language

    def extract(self, texts: Sequence[str]) -> list[list[Mention]]:
        return [
            [
                Mention(span.text[:100], _KIND_BY_SPACY_LABEL[span.label_], 0.7)
                for span in document.ents
                if span.label_ in _KIND_BY_SPACY_LABEL
            ]
            for document in self._language.pipe(texts)
        ]


class ExtractorName(StrEnum):
    KNOWN_NAMES = "known_names"
    REGEX = "regex"
    SPACY = "spacy"
    MODEL = "model"


class ExtractorRegistry:
    """Provides the extractors that need no language model. `spacy_model` is a pipeline's name or directory."""

    def __init__(self, spacy_model: str | None) -> None:
        self._spacy_model = spacy_model

    def get_extractor(self, name: ExtractorName) -> Extractor | None:
        if name is ExtractorName.SPACY:
            return self._statistical_extractor
        return RegexExtractor() if name is ExtractorName.REGEX else None

    @cached_property
    def _statistical_extractor(self) -> Extractor:
        import spacy

        if not self._spacy_model:
            raise InvalidInputError("Set the service's GRAPHSVC_SPACY_MODEL to a spaCy pipeline's name or directory.")
        try:
            return StatisticalExtractor(spacy.load(self._spacy_model))
        except OSError as error:
            message = f"The spaCy pipeline {self._spacy_model} could not be loaded. Is it installed?"
            raise UnavailableError(message) from error
