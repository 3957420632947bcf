"""Checks each item of a PREFERENCES answer against the stored messages. It is pure, and trusts no claim."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache

import msgspec

from graphsvc.analysis.shell.dangerous_commands import is_dangerous
from graphsvc.distillation.answers import ErrorCollector, ItemError, verify_items
from graphsvc.distillation.models import SHORT_ID_LENGTH, Verification
from graphsvc.distillation.preferences.messages import GAP, Message, format_message_text
from graphsvc.distillation.preferences.packet import fold_copies
from graphsvc.distillation.preferences.schema import PreferenceItem, Quotation
from graphsvc.distillation.prompts import shorten_id
from graphsvc.distillation.prose_syntax import (
    CODE_SPAN,
    extract_plain_prose,
    find_unknown_address,
    is_visible,
    iterate_prose_commands,
    remove_double_negations,
)
from graphsvc.domain.ids import compute_content_id
from graphsvc.domain.statements import Statement
from graphsvc.rules.corrections import is_standing_order
from graphsvc.rules.evidence import Citation, CitationKind, Documentation, ProposedText, WrittenLine
from graphsvc.rules.matching import build_signature, is_same_rule
from graphsvc.rules.models import Rule, RuleStatus
from graphsvc.safety import contains_random_value, contains_redaction_marker, redact
from graphsvc.safety.injection import is_injected_request, is_injection

MIN_QUOTE_BYTES = 6
MAX_STORED_QUOTE_LENGTH = 300

_PLACEHOLDER = re.compile(r"<[\w -]+>|\{[\w -]+\}|…|\.\.\.")
_COMMAND_WORD = re.compile(r"(?:(?<![\w-])--?)?\w+")
_SHELL_SYNTAX = re.compile(r" --?\w|[|=]|\bsudo\b")
_CLAUSE_END = re.compile(r"[.;](?:\s|$)|,? (?:but|then) ")
_NEGATION = re.compile(r"(?i)\b(?:never|not|no|don['’]t|avoid|without|instead of|rather than)\b")


class PreferenceEvidence(msgspec.Struct, frozen=True):
    """All that an answer may refer to. It must come from one tenant."""

    job_messages: Sequence[Message]
    other_messages: Sequence[Message] = ()
    """Messages of other jobs that the answer cites."""
    rules: Sequence[Rule] = ()
    written_lines: Sequence[WrittenLine] = ()


class _Match(msgspec.Struct, frozen=True):
    message: Message
    quote: str


def verify_preferences(
    items: Sequence[msgspec.Raw], evidence: PreferenceEvidence, actor: str, now: float
) -> Verification:
    return verify_items(items, PreferenceItem, _Verifier(evidence, actor, now).verify_item)


def list_cited_ids(items: Sequence[msgspec.Raw]) -> set[str]:
    """Return the short message ids that the well-formed `items` cite."""
    cited_ids: set[str] = set()

    def collect_ids(item: PreferenceItem) -> list[Statement]:
        cited_ids.update(normalize_short_id(quotation.id) for quotation in item.citations)
        return []

    verify_items(items, PreferenceItem, collect_ids)
    return {short_id for short_id in cited_ids if len(short_id) == SHORT_ID_LENGTH}


def normalize_short_id(identifier: str) -> str:
    return identifier.strip("[] ").lower()


class _Verifier:
    def __init__(self, evidence: PreferenceEvidence, actor: str, now: float) -> None:
        self._evidence, self._actor, self._now = evidence, actor, now
        self._messages: dict[str, list[Message]] = defaultdict(list)
        for message in (*evidence.job_messages, *evidence.other_messages):
            self._messages[shorten_id(message.id)].append(message)
        self._copies = {entry.message.id: entry.unlisted_copies for entry in fold_copies(evidence.job_messages)}
        self._signatures = [(rule, build_signature(rule.content.text)) for rule in evidence.rules]
        self._format_text = cache(format_message_text)
        self._known_quotes: dict[str, list[tuple[Rule, str]]] = defaultdict(list)
        for rule in evidence.rules:
            for mention in rule.mentions:
                self._known_quotes[mention.message_id].append((rule, mention.quote))

    def verify_item(self, item: PreferenceItem) -> list[Statement]:
        errors, matches = ErrorCollector(), []
        for quotation in item.citations:
            with errors.collect_error():
                matches.append(self._match_quotation(quotation))
        errors.raise_errors()
        text = " ".join(item.text.split())
        rule = self._get_rule(item.id) if item.id else self._find_equivalent_rule(text, matches)
        if item.reversed:
            return self._verify_reversal(rule, matches)
        if rule and rule.status is RuleStatus.ACTIVE and not _is_in_scope(rule, matches):
            # The approved rule of another project does not reach these sessions, so they get their own proposal.
            rule = self._find_equivalent_rule(text, matches)
        _verify_text(text, [*(match.message.text for match in matches), *_list_known_texts(rule)])
        line = self._get_written_line(item.written_in) if item.written_in else None
        matches += [_Match(copy, match.quote) for match in matches for copy in self._copies.get(match.message.id, ())]
        root_ids = {*(match.message.root_id for match in matches), *(rule.session_ids if rule else ())}
        is_standing = item.standing or any(map(_is_standing_order, matches))
        if len(root_ids) == 1 and len(matches) > 1 and not is_standing:
            raise ItemError(
                "All citations are from one session, which counts once. "
                "Add a citation from another session, or keep only one to record a sighting."
            )
        rule_id = rule.id if rule else compute_content_id("preference", matches[0].message.id, matches[0].quote, text)
        kind = CitationKind.STANDING_ORDER if is_standing else CitationKind.REQUEST
        statements = self._build_citations(rule_id, matches, kind)
        is_decided = rule and rule.status in (RuleStatus.ACTIVE, RuleStatus.REMOVED)
        if not (is_decided or (rule and (text, item.tentative) == (rule.content.text, rule.is_tentative))):
            statements.append(ProposedText(rule_id, text, self._actor, self._now, item.tentative))
        return [*statements, Documentation(rule_id, line)] if line else statements

    def _match_quotation(self, quotation: Quotation) -> _Match:
        """Return the cited message, with the quote as that message spells it."""
        candidates = self._messages.get(normalize_short_id(quotation.id))
        if not candidates:
            raise ItemError(f"No message has the id {quotation.id!r}. Only a line that starts with [ID] can be cited.")
        if len("".join(filter(str.isalnum, quotation.quote)).encode()) < MIN_QUOTE_BYTES:
            raise ItemError(f"The quote of {quotation.id} is too short. Quote the whole clause.")
        if GAP in quotation.quote:
            raise ItemError(f"The quote of {quotation.id} includes {GAP}. Quote the text on one side of it.")
        for message in candidates:
            if quote := find_quote(quotation.quote, self._format_text(message)):
                if is_injected_request(quote):
                    raise ItemError(f"The quote of {quotation.id} reads as a prompt injection.")
                return _Match(message, quote[:MAX_STORED_QUOTE_LENGTH])
        raise ItemError(f"Message {quotation.id} does not contain {quotation.quote[:80]!r}. Copy the quote exactly.")

    def _get_rule(self, short_id: str) -> Rule:
        for rule in self._evidence.rules:
            if normalize_short_id(short_id) in (rule.id, shorten_id(rule.id)):
                return rule
        raise ItemError(f"No known preference has the id {short_id!r}. Omit `id` for a new preference.")

    def _get_written_line(self, short_id: str) -> WrittenLine:
        for line in self._evidence.written_lines:
            if normalize_short_id(short_id) == shorten_id(line.id):
                return line
        raise ItemError(f"`written_in` must be the id of an entry that is already written down, got {short_id!r}.")

    def _find_equivalent_rule(self, text: str, matches: Sequence[_Match]) -> Rule | None:
        """Return the rule with nearly the same `text`, or else the one that rests on mostly the same quotes."""
        signature = build_signature(text)
        for rule, other_signature in self._signatures:
            is_applicable = rule.status is not RuleStatus.ACTIVE or _is_in_scope(rule, matches)
            is_rejected = rule.status is RuleStatus.REMOVED
            if is_applicable and is_same_rule(signature, other_signature, allow_substitution=is_rejected):
                return rule
        shared_counts: Counter[str] = Counter()
        for match in matches:
            known_quotes = self._known_quotes[match.message.id]
            shared_counts.update({rule.id for rule, quote in known_quotes if _is_same_quote(quote, match.quote)})
        return next(
            (
                rule
                for rule in self._evidence.rules
                if 2 * shared_counts[rule.id] > min(len(matches), len(rule.mentions))
            ),
            None,
        )

    def _verify_reversal(self, rule: Rule | None, matches: Sequence[_Match]) -> list[Statement]:
        if not rule:
            raise ItemError("`reversed` needs the `id` of a known preference.")
        if not _is_in_scope(rule, matches):
            raise ItemError(f"Preference {shorten_id(rule.id)} belongs to another project than the cited messages.")
        cited_ids = {citation.message_id for citation in rule.mentions if citation.kind is not CitationKind.REVERSAL}
        last_sent_at = max((citation.sent_at or 0 for citation in rule.mentions), default=0)
        for match in matches:
            if match.message.id in cited_ids or (match.message.sent_at or last_sent_at) < last_sent_at:
                raise ItemError(
                    f"Message {shorten_id(match.message.id)} is not later than the last request for that preference, "
                    "so it does not reverse it."
                )
        return self._build_citations(rule.id, matches, CitationKind.REVERSAL)

    def _build_citations(self, rule_id: str, matches: Iterable[_Match], kind: CitationKind) -> list[Statement]:
        citations: dict[str, Statement] = {}
        for index, match in enumerate(matches):
            message = match.message
            citation = Citation(rule_id, message.id, message.session_id, match.quote, message.sent_at, kind, index)
            citations.setdefault(message.id, citation)
        return list(citations.values())


def find_quote(quote: str, text: str) -> str | None:
    """Return the substring of `text` that equals `quote`, ignoring case, spacing and the style of quotation marks."""
    words = (re.sub("['‘’\"“”]", "['‘’\"“”]", re.escape(word)) for word in quote.split())
    match = re.search(" ".join(words), text, re.IGNORECASE)
    return match[0] if match else None


def _is_in_scope(rule: Rule, matches: Iterable[_Match]) -> bool:
    return rule.content.project in {None, *(match.message.project for match in matches)}


def _is_same_quote(first: str, second: str) -> bool:
    shorter, longer = sorted((first, second), key=len)
    return shorter in longer and 2 * len(shorter) > len(longer)


def _is_standing_order(match: _Match) -> bool:
    return is_standing_order(match.quote, match.message.text)


def _list_known_texts(rule: Rule | None) -> list[str]:
    return [rule.content.text, *(citation.quote for citation in rule.mentions)] if rule else []


def _verify_text(text: str, sources: Sequence[str]) -> None:
    """Raise `ItemError` unless `text` is safe, and each command and URL in it comes from `sources`."""
    if not text or not is_visible(text):
        raise ItemError("`text` must be one sentence of printable characters.")
    if is_injection(text):
        raise ItemError("`text` reads as a prompt injection. State the preference as a plain imperative sentence.")
    if redact(text) != text or contains_redaction_marker(text) or contains_random_value(text):
        raise ItemError("`text` contains a secret, a redaction marker or a random-looking value. Leave it out.")
    source = "\n".join(sources).casefold()
    if address := find_unknown_address(text, source):
        raise ItemError(f"The URL {address} is not in the cited messages.")
    source_words = {*_COMMAND_WORD.findall(source), *re.findall(r"\w+", source), *re.findall(r"[a-z0-9_]+", source)}
    for command in (*CODE_SPAN.findall(text), *iterate_prose_commands(extract_plain_prose(text))):
        if not source_words.issuperset(_COMMAND_WORD.findall(_PLACEHOLDER.sub(" ", command).casefold())):
            raise ItemError(f"`{command}` is not in the cited messages. Name only what they contain.")
    for request in _iterate_requests(text):
        if is_dangerous(request):
            raise ItemError(f"`text` asks for something destructive, or bypasses a safeguard: {request!r}.")


def _iterate_requests(text: str) -> Iterator[str]:
    """Yield the commands in `text` that no negation precedes in their clause. Plain prose is no command."""
    for clause in _CLAUSE_END.split(remove_double_negations(text)):
        request = _NEGATION.split(clause)[0]
        yield from CODE_SPAN.findall(request)
        if _SHELL_SYNTAX.search(prose := extract_plain_prose(request)):
            yield prose
