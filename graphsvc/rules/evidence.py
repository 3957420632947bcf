"""The evidence for a rule that people asked for: their quotes, a model's wording, and where it is written down."""

from collections.abc import Iterable, Sequence
from enum import StrEnum

from msgspec import Struct

from graphsvc.domain.ids import compute_content_id

MAX_QUOTES = 5


class CitationKind(StrEnum):
    REQUEST = "request"
    STANDING_ORDER = "standing_order"
    """It says that it holds in general, so one session is enough."""
    REVERSAL = "reversal"


class Citation(Struct, frozen=True, omit_defaults=True, tag="citation"):
    """A verified quote of a person's message. An answer stores it, and so does a decision on a mined rule."""

    rule_id: str
    message_id: str
    session_id: str
    quote: str
    sent_at: float | None = None
    kind: CitationKind = CitationKind.REQUEST
    index: int = 0
    """Its index among the citations of one item, which lists the clearest first."""

    @property
    def id(self) -> str:
        return compute_content_id("citation", self.rule_id, self.message_id, self.kind, self.quote)

    @property
    def subject_id(self) -> str:
        return self.rule_id

    @property
    def summary(self) -> str:
        return f"{self.message_id[:6]} cited for rule {self.rule_id}"


class ProposedText(Struct, frozen=True, tag="rule_text"):
    """The text that a model wrote for a proposed rule. The latest one is shown, until a reviewer decides."""

    rule_id: str
    text: str
    who: str
    at: float
    is_tentative: bool = False
    """Whether the model doubts that it is a standing preference."""

    @property
    def id(self) -> str:
        return compute_content_id("rule_text", self.rule_id, self.text)

    @property
    def subject_id(self) -> str:
        return self.rule_id

    @property
    def summary(self) -> str:
        return f"text of rule {self.rule_id}"


class WrittenLine(Struct, frozen=True, omit_defaults=True):
    """A line of an instruction file or of an agent's memory, with the session whose log first shows it."""

    file_name: str
    text: str
    session_id: str
    seen_at: float | None = None
    is_memory_note: bool = False

    @property
    def id(self) -> str:
        return compute_content_id("written_line", self.file_name, self.text)


class Documentation(Struct, frozen=True, tag="rule_documentation"):
    """A model's finding that `line` says the same as a rule."""

    rule_id: str
    line: WrittenLine

    @property
    def id(self) -> str:
        return compute_content_id("rule_documentation", self.rule_id, self.line.id)

    @property
    def subject_id(self) -> str:
        return self.rule_id

    @property
    def summary(self) -> str:
        return f"{self.line.file_name} has rule {self.rule_id}"


class SessionLocation(Struct, frozen=True):
    root_id: str
    project: str


class Mention(Struct, frozen=True, omit_defaults=True):
    """A citation or a mined standing order, with the current root and project of its session."""

    message_id: str
    session_id: str
    root_id: str
    project: str
    quote: str
    sent_at: float | None = None
    kind: CitationKind = CitationKind.REQUEST
    index: int = 0
    mined_text: str | None = None
    """The rule's text as graphsvc extracted it. None for a stored citation."""

    def to_citation(self, rule_id: str) -> Citation:
        return Citation(rule_id, self.message_id, self.session_id, self.quote, self.sent_at, self.kind, self.index)


def locate_citation(citation: Citation, location: SessionLocation) -> Mention:
    return Mention(
        citation.message_id,
        citation.session_id,
        location.root_id,
        location.project,
        citation.quote,
        citation.sent_at,
        citation.kind,
        citation.index,
    )


def sort_mentions(mentions: Iterable[Mention]) -> tuple[Mention, ...]:
    """Return `mentions` with the clearest first, in an order that does not depend on the order of arrival."""
    return tuple(
        sorted(
            set(mentions),
            key=lambda mention: (
                mention.index,
                mention.kind is not CitationKind.STANDING_ORDER,
                len(mention.quote),
                mention.quote,
                mention.message_id,
                mention.session_id,
                mention.mined_text or "",
            ),
        )
    )


def list_requests(mentions: Iterable[Mention]) -> list[Mention]:
    return [mention for mention in mentions if mention.kind is not CitationKind.REVERSAL]


def select_quoted_mentions(mentions: Iterable[Mention]) -> list[Mention]:
    """Return up to `MAX_QUOTES` requests. A quote is left out if an earlier one of the same message overlaps it."""
    selected: list[Mention] = []
    for mention in list_requests(mentions):
        is_repeated = any(
            mention.quote == other.quote or (mention.message_id == other.message_id and is_overlapping(mention, other))
            for other in selected
        )
        if mention.quote and not is_repeated and len(selected) < MAX_QUOTES:
            selected.append(mention)
    return selected


def is_overlapping(first: Mention, second: Mention) -> bool:
    return first.quote in second.quote or second.quote in first.quote


def find_reversal(mentions: Sequence[Mention]) -> Mention | None:
    """Return the latest reversal, unless a request came after it."""
    latest = max(
        mentions, key=lambda mention: (mention.sent_at or 0, mention.kind is CitationKind.REVERSAL), default=None
    )
    return latest if latest and latest.kind is CitationKind.REVERSAL else None


def count_sessions_since(mentions: Iterable[Mention], line: WrittenLine) -> int:
    """Count the root sessions with a request that came after `line` was written."""
    return len(
        {
            mention.root_id
            for mention in list_requests(mentions)
            if (mention.sent_at or 0) > (line.seen_at or 0) or (None in (mention.sent_at, line.seen_at))
        }
    )
