"""The values that all kinds of distillation job share."""

from enum import StrEnum

from msgspec import Struct

from graphsvc.domain.statements import Statement

LEASE_SECONDS = 30 * 60
MAX_PROMPT_BYTES = 27_000
"""Fits in one tool result: Claude Code truncates at 30,000 characters, and Codex and Gemini CLI near 40,000."""
BYTES_PER_TOKEN = 3.5
SHORT_ID_LENGTH = 6
"""A prompt shows this many leading characters of an id, and an answer cites them."""


class JobKind(StrEnum):
    PREFERENCES = "preferences"
    PITFALLS = "pitfalls"
    SKILL = "skill"


class Job(Struct, frozen=True):
    """It holds no text. Its prompt is rendered from the evidence each time, so forgotten text never returns."""

    id: str
    kind: JobKind
    evidence_ids: tuple[str, ...]
    leased_until: float | None = None
    """None if the job is answered, released or expired."""


class LeasedJob(Struct, frozen=True):
    job: Job
    prompt: str


class Backlog(Struct, frozen=True):
    """The evidence of one kind and project that no answered job has covered. `token_count` is an estimate."""

    kind: JobKind
    project: str
    evidence_count: int
    token_count: int


class EvidenceReceipt(Struct, frozen=True, tag="evidence_receipt"):
    """Records that an answered job covered `evidence_id`, so that it is not offered again."""

    evidence_id: str

    @property
    def id(self) -> str:
        """Queries build the same id."""
        return f"receipt-{self.evidence_id}"

    @property
    def summary(self) -> str:
        return f"{self.evidence_id[:SHORT_ID_LENGTH]} distilled"


class RejectedItem(Struct, frozen=True):
    index: int
    """The item's zero-based index in the answer."""
    reason: str


class Verification(Struct, frozen=True):
    accepted_count: int
    rejected: tuple[RejectedItem, ...]
    statements: tuple[Statement, ...] = ()
    """What the accepted items imply. A rejected item contributes nothing."""
    error: str = ""
    """Why the answer was refused as a whole, before any item was verified."""

    @property
    def needs_correction(self) -> bool:
        return bool(self.rejected or self.error)

    @property
    def finishes_job(self) -> bool:
        return bool(self.accepted_count or not self.needs_correction)


def estimate_tokens(byte_count: int) -> int:
    return round(byte_count / BYTES_PER_TOKEN)
