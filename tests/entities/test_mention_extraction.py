import pytest

from graphsvc.domain.entities import EntityKind
from graphsvc.entities.extractors import RegexExtractor, StatisticalExtractor
from graphsvc.entities.models import Mention
from graphsvc.entities.text_matching import extract_claims


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("billing depends on orders-db", [("billing", "orders-db")]),
        (
            "Careful: the `web` service relies on api, cache and @shop/core.",
            [("web", "api"), ("web", "cache"), ("web", "@shop/core")],
        ),
        ("api and worker both depend on the orders database", [("api", "orders"), ("worker", "orders")]),
        ("billing does not depend on orders-db", []),
        ("billing no longer depends on orders-db. It doesn't rely on cache", []),
        ("billing depends on orders-db, right?", []),
        ("Does billing depend on orders-db", []),
        ("check whether billing depends on orders-db", []),
        ("It depends on the weather", []),
        ("speed depends on network latency", []),
    ],
)
def test_only_an_affirmative_statement_is_a_dependency_claim(text, expected):
    assert [(claim.dependent, claim.dependency) for claim in extract_claims(text)] == expected


def test_regex_extractor_returns_capitalized_words_except_stop_words():
    assert RegexExtractor().extract(["Please ask Atlas about Monday"]) == [[Mention("Atlas", EntityKind.OTHER, 0.4)]]


def test_spacy_entities_are_converted_to_mentions():
    import spacy

    language = spacy.blank("en")
    language.add_pipe("entity_ruler").add_patterns(
        [{"label": "ORG", "pattern": "Atlas"}, {"label": "DATE", "pattern": "noon"}]
    )
    assert StatisticalExtractor(language).extract(["Ask Atlas at noon"]) == [[Mention("Atlas", EntityKind.OTHER, 0.7)]]
