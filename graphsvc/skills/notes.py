"""The values of note promotion. A note is an episode given as plain text, with no steps or outcome."""

from msgspec import Struct

from graphsvc.domain.ids import compute_content_id
from graphsvc.skills.models import Draft


class Note(Struct, frozen=True, tag="note"):
    id: str
    text: str
    project: str | None = None
    at: float | None = None
    role: str = "user"
    action_type: str = ""
    durability: str = ""
    tool_calls: tuple[str, ...] = ()
    """The tools' names, in order."""

    @property
    def summary(self) -> str:
        return self.text or self.action_type or "note"


def compute_extracted_note_id(root_id: str, step: str) -> str:
    """Return one id for a step in a root session and its forks, so that a language model cannot inflate its count."""
    return compute_content_id("told", root_id, step.casefold())


class DraftProposal(Struct, frozen=True):
    """A procedure that an extractor proposes, before it is matched against known ones."""

    title: str
    steps: tuple[str, ...]
    project: str | None
    evidence: dict[str, str]
    """Quotes, by the id of the note or turn that each is from."""
    context: str = ""

    @property
    def empty_draft(self) -> Draft:
        return Draft(self.title, self.steps, self.project, (), 0, self.context)


class DraftSources(Struct, frozen=True, tag="draft_sources"):
    """The ids of the notes and turns that a draft has counted, so that none is counted twice."""

    draft_id: str
    source_ids: tuple[str, ...]

    @property
    def id(self) -> str:
        return compute_content_id("draft_sources", self.draft_id)

    @property
    def summary(self) -> str:
        return f"{len(self.source_ids)} sources of a draft"


class PromotionSettings(Struct, frozen=True):
    """The arguments of note promotion. See docs/guides/notes.md."""

    min_pattern_count: int = 3
    recency_days: int = 30
    max_drafts_per_run: int = 5
    use_tool_calls_fallback: bool = False
    promote_assistant_content: bool = False


class PromotionResult(Struct, frozen=True):
    scanned: int = 0
    eligible: int = 0
    created: int = 0
    duplicates: int = 0
    refused_for_durability: int = 0
    model_failure: str | None = None
