"""Finds explicit standing orders in people's own English words. Any other preference needs distillation."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from graphsvc.analysis.imperatives import BASE_VERB, is_experience_report
from graphsvc.analysis.text_normalization import extract_terms
from graphsvc.analysis.typed_text import extract_typed_sentences
from graphsvc.analysis.user_messages import iterate_user_messages
from graphsvc.domain.episodes import Episode
from graphsvc.domain.ids import compute_content_id
from graphsvc.rules.evidence import CitationKind, Mention
from graphsvc.rules.matching import OrderGroup
from graphsvc.safety import contains_random_value
from graphsvc.safety.injection import is_injection

MIN_TEMPLATE_WORDS = 12
"""A sentence of this length that recurs verbatim in several sessions comes from a template."""

_LEAD = r"(?:(?:and|but|also|ok|okay|so|no|please|btw|again|note|important|remember)\b[ ,:!-]*)*"
_SUBJECT = r"(?:(?:you|we) (?:should|must|need to|have to) |let'?s |(?:make sure|remember) (?:to|you|that you) )?"
_FUTURE = r"from now on|going forward|in (?:the )?future|next time"
_STANDING_ORDER = re.compile(
    rf"{_LEAD}(?:{_SUBJECT}(?P<order>(?:never|always) {BASE_VERB}.*)"
    rf"|(?:{_FUTURE})[ ,:]+{_LEAD}{_SUBJECT}(?P<later>{BASE_VERB}.*)"
    rf"|(?P<ending>(?:(?:you|we) should |don'?t |do not |use ).*?),? (?:{_FUTURE}|ever|ever again)\W*"
    rf"|(?P<general>(?:(?:you|we) should |use |prefer ).* (?:wherever|whenever|where) (?:we can|you can|possible)\W*))",
    re.IGNORECASE,
)
_CUE = re.compile(rf"(?i)ever\b|always|{_FUTURE}|where (?:we can|you can|possible)")
_PROHIBITION = re.compile(r"(?i)never|don|do not")
# The verb's object is a pronoun, or a demonstrative with no noun after it.
_BACK_REFERENCE = re.compile(
    r"(?i)(?:(?:never|always|don't|do not|you should|we should|ever) )*[\w-]+ (?:(?:to|on|in|with|for|from) )?"
    r"(?:(?:it|them|there|so)\b|(?:this|that|these|those)(?: (?:one|way))?"
    r"(?=\W*$|,| (?:again|first|before|after|when|if|unless|without|instead|in|on|for|to|with|from|at|by)\b))"
)
_IGNORED_TERMS = extract_terms("dont not instead rather than")


def extract_standing_orders(episodes: Sequence[Episode]) -> dict[str, list[Mention]]:
    """Return the standing orders in the `episodes` of one session, by the id of their group."""
    orders: dict[str, list[Mention]] = defaultdict(list)
    for message in iterate_user_messages(episodes):
        session = episodes[0]
        for group_id, text, quote in _iterate_orders(message.text):
            location = (message.id, session.session_id, session.root_id, session.project)
            orders[group_id].append(
                Mention(*location, quote, message.sent_at, CitationKind.STANDING_ORDER, mined_text=text)
            )
    return dict(orders)


def is_standing_order(quote: str, message: str) -> bool:
    """Whether `quote` overlaps a standing order in `message`."""
    return any(quote in order or order in quote for _, _, order in _iterate_orders(message))


def remove_templates(orders: Sequence[Mention]) -> list[Mention]:
    root_ids: dict[str, set[str]] = defaultdict(set)
    for order in orders:
        root_ids[order.quote].add(order.root_id)
    return [
        order for order in orders if len(root_ids[order.quote]) == 1 or len(order.quote.split()) < MIN_TEMPLATE_WORDS
    ]


def summarize_orders(orders: Iterable[Mention]) -> OrderGroup | None:
    first = min(orders, key=lambda order: (order.sent_at or 0, order.message_id, order.quote), default=None)
    if not first:
        return None
    return OrderGroup(first.mined_text or first.quote, first.sent_at or 0, (first.message_id, first.quote))


def _iterate_orders(message: str) -> Iterator[tuple[str, str, str]]:
    """Yield (group id, rule text, quote). An order that refers to the preceding sentence includes that in its text."""
    sentences = extract_typed_sentences(message) if _CUE.search(message) else []
    for previous, sentence in zip(["", *sentences], sentences, strict=False):
        if not (order := _match_order(sentence)):
            continue
        antecedent = previous if _BACK_REFERENCE.match(order) else None
        if antecedent is not None and not extract_terms(antecedent):
            continue
        text = " ".join(_format_sentence(part) for part in (antecedent, order) if part)
        terms = extract_terms(text) - _IGNORED_TERMS
        # People do say "from now on", so the check applies to what they asked for.
        if terms and not is_injection(text) and not contains_random_value(text):
            # Stored decisions refer to this id, so its form must not change.
            key = f"{'no' if _PROHIBITION.match(order) else 'do'} {' '.join(sorted(terms))}"
            yield compute_content_id("correction", key), text, sentence


def _match_order(sentence: str) -> str | None:
    match = None if sentence.endswith("?") else _STANDING_ORDER.fullmatch(sentence)
    if not match or is_experience_report(match["order"] or ""):
        return None
    return next(filter(None, match.groups()))


def _format_sentence(words: str) -> str:
    return f"{words[0].upper()}{words[1:].rstrip(' .!,')}{'' if words.endswith('?') else '.'}"
