"""Candidates, skill versions, and the stored statements about them.

A candidate is a procedure compiled for review. It becomes a skill only when a person approves it."""

import hashlib
from collections.abc import Iterable
from enum import StrEnum
from functools import lru_cache

import msgspec
from msgspec import Struct

from graphsvc.domain.ids import compute_content_id
from graphsvc.domain.ranking import format_rank_key
from graphsvc.domain.revisions import format_revision

SKILL_MARKDOWN_PATH = "SKILL.md"
SCRIPT_PATH = "scripts/run.sh"

_HASHED_TERM_PREFIX = "#xxh3:"


class Form(StrEnum):
    """The format of a skill's files."""

    INSTRUCTIONS = "instructions"
    SCRIPT = "script"
    TASK = "task"
    """The script, for a person to run on demand. It is not installed for agents."""


class SkillFile(Struct, frozen=True):
    path: str
    content: str


def hash_files(files: Iterable[SkillFile]) -> str:
    return hashlib.sha256(msgspec.json.encode(sorted((file.path, file.content) for file in files))).hexdigest()


class Parameter(Struct, frozen=True):
    name: str
    """A script takes it as `--NAME VALUE`."""
    description: str
    required: bool
    is_list: bool = False
    """Given once for each value."""
    is_switch: bool = False
    """Takes no value."""
    examples: tuple[str, ...] = ()


@lru_cache(maxsize=10_000)
def hash_term(term: str) -> str:
    return _HASHED_TERM_PREFIX + compute_content_id(term)


class Signature(Struct, frozen=True):
    """The actions and request terms by which two procedures are compared."""

    required: tuple[str, ...]
    """The required actions."""
    wording: tuple[str, ...] = ()
    """The request terms, for a task."""

    @property
    def is_hashed(self) -> bool:
        terms = self.required or self.wording
        return bool(terms) and terms[0].startswith(_HASHED_TERM_PREFIX)

    def hash_terms(self) -> Signature:
        """Return a signature with the same similarity scores and none of the text."""
        if self.is_hashed or not (self.required or self.wording):
            return self
        return Signature(tuple(map(hash_term, self.required)), tuple(map(hash_term, self.wording)))

    def compute_similarity(self, other: Signature) -> float:
        """Return the Jaccard similarity of the required actions, or 0 if the two are different procedures.

        Request terms only separate tasks that have similar actions."""
        if self.is_hashed != other.is_hashed and self.required and other.required:
            return self.hash_terms().compute_similarity(other.hash_terms())
        shared_actions = set(self.required).intersection(other.required)
        overlap = len(shared_actions) / (len({*self.required, *other.required}) or 1)
        shared_terms = set(self.wording).intersection(other.wording)
        is_same_kind = bool(self.wording) == bool(other.wording)
        if not is_same_kind or 2 * len(shared_terms) < min(len(self.wording), len(other.wording)):
            return 0
        # An overlap of exactly half needs more evidence than one shared action.
        is_similar = overlap > 0.5 or (overlap == 0.5 and (shared_terms or len(shared_actions) > 1))
        return overlap if is_similar else 0


class Evidence(Struct, frozen=True):
    """The runs and the actions of a candidate. It holds only hashes, so redaction and `forget` need not change it."""

    signature: Signature = Signature(())
    actions: tuple[str, ...] = ()
    """`hash_term` of each action, required or optional."""
    key_actions: tuple[str, ...] = ()
    """The required ones, without version control if there is any other."""
    episode_ids: tuple[str, ...] = ()
    last_run_at: float | None = None
    """None if there is no run, and 0 if the logs have no timestamps."""


class Quote(Struct, frozen=True):
    episode_id: str | None
    text: str


class Reproduction(Struct, frozen=True):
    """How many past runs and steps a candidate reproduces. Each run is tested on a version compiled without it."""

    runs: int = 0
    whole_runs: int = 0
    steps: int = 0
    matched_steps: int = 0


class VerifiedCommand(Struct, frozen=True):
    command: str
    session_count: int
    """The number of sampled root sessions in which it succeeded."""


class Candidate(Struct, frozen=True, eq=False):
    id: str
    name: str
    title: str
    trigger: str
    signature: Signature
    forms: dict[Form, tuple[SkillFile, ...]]
    """The files of each available form, with the recommended form first."""
    projects: tuple[str, ...]
    """Empty if it is offered in every project."""
    quotes: tuple[Quote, ...]
    recurrence: int
    cluster_id: str | None = None
    """None for a draft, which has no runs and so has not passed the quality gate."""
    parameters: tuple[Parameter, ...] = ()
    check: str = ""
    pitfalls: tuple[str, ...] = ()
    dangers: tuple[str, ...] = ()
    dependents: tuple[str, ...] = ()
    covered_by: str | None = None
    reproduction: Reproduction = Reproduction()
    sessions: int = 0
    success_ratio: float | None = None
    saves_minutes: float | None = None
    avoidable_calls: int = 0
    opening: str = ""
    """The first required action. The skill is suggested to an agent that is about to run it."""
    recompiles: str | None = None
    """The id of the skill that this would be the next version of."""
    decision_count: int = 0
    """The number of decisions on that skill when this candidate was derived."""
    evidence: Evidence = Evidence()
    written_by: str | None = None
    """Who submitted it, if a model wrote it. Only its commands are then verified, and its prose is not."""
    verified_commands: tuple[VerifiedCommand, ...] = ()

    @property
    def recommended_form(self) -> Form:
        return next(iter(self.forms))

    @property
    def revision(self) -> str:
        hashes = {form: hash_files(files) for form, files in self.forms.items()}
        return format_revision(self.decision_count, self.id, self.recompiles, self.projects, hashes)

    @property
    def rank(self) -> str:
        """The sort key: uncovered ones first, then model-written ones, then by time saved, calls saved and runs."""
        saved_seconds = round(60 * (self.saves_minutes or 0))
        tier = (not self.covered_by) * (2 if self.written_by else 1)
        return format_rank_key((tier, saved_seconds, self.avoidable_calls, self.recurrence), self.id)


class Version(Struct, frozen=True):
    """The files that a person reviewed. They never change, and contain no quote or example value."""

    name: str
    title: str
    form: Form
    files: tuple[SkillFile, ...]
    signature: Signature
    projects: tuple[str, ...]
    parameters: tuple[Parameter, ...]
    opening: str = ""

    @property
    def hash(self) -> str:
        return hash_files(self.files)


class Ruling(StrEnum):
    """The kind of a `Decision`."""

    APPROVE = "approve"
    REJECT = "reject"
    RETIRE = "retire"
    RESTORE = "restore"
    KEEP = "keep"
    """Rejects a proposal to retire or recompile."""


class Decision(Struct, frozen=True, tag="decision"):
    skill_id: str
    ruling: Ruling
    who: str
    at: float
    reason: str = ""
    version: Version | None = None
    """The version that was approved or rejected."""

    @property
    def id(self) -> str:
        return compute_content_id(self)

    @property
    def past_participle(self) -> str:
        return "kept" if self.ruling is Ruling.KEEP else f"{self.ruling.removesuffix('e')}ed"

    @property
    def subject_id(self) -> str:
        return self.skill_id

    @property
    def summary(self) -> str:
        return f"{self.ruling} {self.version.name if self.version else self.skill_id}"


class DecisionEvidence(Struct, frozen=True, tag="decision_evidence"):
    """The evidence on which the decision at `decided_at` was made. A field of `Decision` would change that one's id."""

    skill_id: str
    decided_at: float
    evidence: Evidence
    is_successor: bool = False
    """If set, this is the cluster that has the reviewed runs now, with other steps than were reviewed. It keeps the
    decision in force after those runs are forgotten."""

    @property
    def id(self) -> str:
        return compute_content_id(
            "decision_evidence", self.skill_id, self.decided_at, self.is_successor and self.evidence.signature
        )

    @property
    def subject_id(self) -> str:
        return self.skill_id

    @property
    def summary(self) -> str:
        return f"{len(self.evidence.episode_ids)} runs behind a decision"


class UsageResult(StrEnum):
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    ABANDONED = "abandoned"
    LOADED = "loaded"
    """The skill was loaded, and the result is unknown."""
    BY_HAND = "by_hand"
    """The procedure was run without the skill after it was approved."""


class SkillOutcome(Struct, frozen=True, tag="skill_outcome"):
    skill_id: str
    use: UsageResult
    at: float
    session_id: str | None = None
    seconds: float | None = None
    tokens: int | None = None

    @property
    def id(self) -> str:
        return compute_content_id(self)

    @property
    def subject_id(self) -> str:
        return self.skill_id

    @property
    def summary(self) -> str:
        return self.use.value


class Draft(Struct, frozen=True, tag="draft"):
    """A procedure with no traces, proposed from notes or by a language model. Its only form is instructions."""

    title: str
    steps: tuple[str, ...]
    project: str | None
    quotes: tuple[str, ...]
    occurrences: int
    context: str = ""

    @property
    def id(self) -> str:
        return compute_content_id("draft", self.project, self.signature)

    @property
    def signature(self) -> Signature:
        return Signature(tuple(sorted({" ".join(step.casefold().split()) for step in self.steps})))

    @property
    def summary(self) -> str:
        return self.title


class CandidateDescription(Struct, frozen=True, tag="wording"):
    """A title and a trigger that a model wrote for a candidate in graph format 1 or 2. Nothing is derived from it."""

    id: str
    title: str
    trigger: str

    @property
    def summary(self) -> str:
        return self.title
