"""Decides whether two texts state the same rule, and assigns mined standing orders to rules."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from msgspec import Struct

from graphsvc.analysis.text_normalization import extract_terms

MIN_SHARED_TERMS = 2
MIN_SHARED_TERMS_WITH_SUBSTITUTION = 3

_NEGATION = re.compile(
    r"(?i)\b(?:never|do not|don['’]?t|must not|should(?: not|n['’]t)"
    r"|avoid|stop|instead of|rather than|without|not|no(?= \w))\b"
)
_LITERAL = re.compile(r"(?<![\w-])--?[a-z][\w-]*|\d+(?:\.\d+)*", re.IGNORECASE)
_ORDERING = re.compile(r"(?i)\b(?:before|after)\b")


class Signature(Struct, frozen=True):
    terms: frozenset[str]
    """A term has the prefix `-` if it follows a negation, and `>` if it follows "before" or "after"."""
    literals: frozenset[str]
    """Options and numbers, which must be equal."""


class Anchor(Struct, frozen=True):
    """What identifies a rule that has stored statements."""

    texts: frozenset[str] = frozenset()
    quotes: frozenset[tuple[str, str]] = frozenset()
    """(message id, quote)."""
    is_decided: bool = False


class OrderGroup(Struct, frozen=True):
    """The mined standing orders that have the same terms."""

    text: str
    first_sent_at: float
    first_quote: tuple[str, str]
    """(message id, quote) of the earliest order."""


def build_signature(text: str) -> Signature:
    terms: set[str] = set()
    for negation_count, clause in enumerate(_NEGATION.split(text)):
        for ordering_count, part in enumerate(_ORDERING.split(clause)):
            prefix = "-" * bool(negation_count) + ">" * bool(ordering_count)
            terms.update(prefix + term for term in extract_terms(part))
    return Signature(frozenset(terms), frozenset(_LITERAL.findall(text) + _ORDERING.findall(text.lower())))


def is_same_rule(first: Signature, second: Signature, *, allow_substitution: bool = False) -> bool:
    """Whether the terms are equal or one has a further term. With `allow_substitution`, one term can also differ."""
    shared_count = len(first.terms & second.terms)
    extra_counts = sorted((len(first.terms) - shared_count, len(second.terms) - shared_count))
    if first.literals != second.literals or not shared_count:
        return False
    match extra_counts:
        case [0, 0]:
            return True
        case [0, 1]:
            return shared_count >= MIN_SHARED_TERMS
        case [1, 1]:
            return allow_substitution and shared_count >= MIN_SHARED_TERMS_WITH_SUBSTITUTION
    return False


def assign_order_groups(groups: Mapping[str, OrderGroup], anchors: Mapping[str, Anchor]) -> dict[str, str]:
    """Map the id of each group to the id of its rule. The result does not depend on the order of the arguments.

    A group joins the anchor with its id, the one that cites its first order, or one that states the same rule.
    Otherwise it joins an earlier group that does, or is a rule of its own."""
    index = _SignatureIndex()
    rules_by_message: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for rule_id, anchor in sorted(anchors.items(), key=lambda item: (not item[1].is_decided, item[0])):
        for text in (*anchor.texts, *([groups[rule_id].text] if rule_id in groups else [])):
            index.add(rule_id, build_signature(text), is_decided=anchor.is_decided)
        for message_id, quote in anchor.quotes:
            rules_by_message[message_id].append((rule_id, quote))
    assignment = {}
    for group_id, group in sorted(groups.items(), key=lambda item: (item[1].first_sent_at, item[0])):
        (message_id, quote), signature = group.first_quote, build_signature(group.text)
        candidate_ids = (
            *([group_id] if group_id in anchors else []),
            *(rule_id for rule_id, cited in rules_by_message[message_id] if cited in quote or quote in cited),
            *index.find_rule_ids(signature),
        )
        assignment[group_id] = next(iter(candidate_ids), group_id)
        if not candidate_ids:
            index.add(group_id, signature, is_decided=False)
    return assignment


class _SignatureIndex:
    def __init__(self) -> None:
        self._entries: list[tuple[str, Signature, bool]] = []
        self._indexes_by_term: dict[str, list[int]] = defaultdict(list)

    def add(self, rule_id: str, signature: Signature, *, is_decided: bool) -> None:
        for term in signature.terms:
            self._indexes_by_term[term].append(len(self._entries))
        self._entries.append((rule_id, signature, is_decided))

    def find_rule_ids(self, signature: Signature) -> Iterator[str]:
        """Yield the matches in the order in which they were added. Each has one of any two terms of `signature`."""
        rarest_lists: Iterable[list[int]] = sorted(map(self._indexes_by_term.__getitem__, signature.terms), key=len)[:2]
        for index in sorted({index for indexes in rarest_lists for index in indexes}):
            rule_id, other, is_decided = self._entries[index]
            if is_same_rule(signature, other, allow_substitution=is_decided):
                yield rule_id
