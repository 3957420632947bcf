"""The pitfall and its parts, and the statement that mutes one."""

from enum import StrEnum

from msgspec import Struct, field
from msgspec.structs import replace

from graphsvc.domain.ids import compute_content_id
from graphsvc.domain.steps import FailureCategory


class FeatureKind(StrEnum):
    """Ordered from the most specific cause of a failure to the least specific. The values are hashed into ids."""

    PROGRAM = "program"
    GLOB = "glob"
    SYNTAX = "syntax"
    """An operator or a quoting construct of the whole line."""
    SUBCOMMAND = "subcommand"
    FLAG = "flag"
    VALUE = "value"
    OPERAND_COUNT = "operands"
    """A minimum number of operands."""
    PATH = "path"
    """A path with its numbers masked."""
    OPERAND = "operand"
    ACTION = "action"
    VARIABLE = "variable"
    WRAPPER = "wrapper"
    EARLIER_ACTION = "earlier"
    """An action that succeeded earlier in the session."""


Feature = tuple[str, FeatureKind, str]
"""The action that has the feature (empty for a feature of the shell), its kind, and its word."""


class Trigger(Struct, frozen=True, order=True, cache_hash=True):
    """A condition on a command. Its encoded form is hashed into the ids by which mutes are stored."""

    feature: Feature
    missing_features: tuple[Feature, ...] = field(default=(), name="lacking")
    """The trigger does not match a command that has any of these."""

    @property
    def python_module(self) -> str:
        """`MODULE` if the feature is the `-m MODULE` of an interpreter, and otherwise empty."""
        action, kind, word = self.feature
        module = action.partition(" ")[0]
        return module if kind is FeatureKind.VALUE and word == f"-m {module}" else ""

    @property
    def requires_earlier_action(self) -> bool:
        return any(kind is FeatureKind.EARLIER_ACTION for _, kind, _ in self.missing_features)


class Cause(Struct, frozen=True, order=True, cache_hash=True):
    """The key by which failures are grouped."""

    category: FailureCategory
    name: str = ""
    """A lint rule, a path or a named condition."""
    template: str = ""
    """The error message with its variable parts masked."""
    features: tuple[Feature, ...] = ()
    """The one feature of the command that the error rejects, if it names one."""


class Scope(Struct, frozen=True, order=True, array_like=True, cache_hash=True):
    """Where a pitfall applies. An empty field matches any value."""

    machine: str = ""
    account: str = ""
    """Distinguishes computers when one home imported the logs of several."""
    project: str = ""
    platform: str = ""


class Reach(StrEnum):
    MACHINE = "machine"
    PROJECT = "project"
    TENANT = "tenant"


class PitfallStatus(StrEnum):
    ACTIVE = "active"
    FADED = "faded"
    MUTED = "muted"


class FixKind(StrEnum):
    REPLACE = "replace"
    DROP = "drop"
    DROP_WITH_VALUE = "drop_with_value"
    QUOTE = "quote"
    ADD = "add"
    FEWER_OPERANDS = "fewer_operands"
    PREREQUISITE = "prerequisite"
    PATH_FORM = "path_form"
    EXISTING_PATH = "existing_path"
    DIRECTORY = "directory"
    OTHER_TOOL = "other_tool"
    EDIT = "edit"
    EXAMPLE = "example"


class Fix(Struct, frozen=True, order=True):
    kind: FixKind
    text: str = ""
    """What is added, run or edited."""
    target: str = ""
    """The word that is replaced, dropped or quoted."""
    projects: tuple[str, ...] = ()
    """For a fix that names a project's own command or path, the projects in which it worked."""


class Cost(Struct, frozen=True):
    """The calls from a failure up to its recovery, or the failed call alone if there was no recovery."""

    call_count: int = 0
    seconds: float = 0.0
    token_count: int = 0
    dollars: float = 0.0
    unpriced_tokens: int = 0
    """The part of `token_count` that `dollars` does not cover."""


class FailureEvent(Struct, frozen=True, array_like=True, gc=False):
    """What a filter needs to know about one failure."""

    root_id: str
    project: str
    timestamp: float | None


class Sighting(Struct, frozen=True):
    episode_id: str
    command: str
    error: str
    fix: str | None
    """The call that succeeded next. It is evidence for a reviewer, and has not been validated as a fix."""
    timestamp: float | None


class Occurrence(Struct, frozen=True):
    """The last failure of one root session."""

    scope: Scope
    timestamp: float | None


class ErrorExcerpt(Struct, frozen=True):
    """An error clause, and the project or machine within which it may be quoted."""

    text: str
    project: str
    machine: str
    """Empty unless the error is a property of the machine."""


class Quote(Struct, frozen=True):
    command: str
    corrected: str | None


class Source(Struct, frozen=True):
    """An instruction file that showed the faulty command to sessions that then ran it."""

    file: str
    session_count: int
    quotes: tuple[Quote, ...]
    failures: tuple[FailureEvent, ...] = ()
    """The sampled failures that followed the file."""


class Conditions(Struct, frozen=True):
    """What a call must have in common with the failures of a predictor, apart from the trigger and the scope."""

    directory: str | None = None
    """The directory of every failure, relative to the checkout."""
    operands: tuple[str, ...] = ()
    """The operands of every failure, which may be the cause if no error names the trigger."""
    exempt_hosts: tuple[tuple[str, str], ...] = ()
    """The platform and the account of each computer on which the trigger only succeeded."""


class Predictor(Struct, frozen=True):
    """A trigger whose commands nearly always fail within `scopes`."""

    trigger: Trigger
    scopes: tuple[Scope, ...]
    fix: Fix | None
    failure_count: int
    success_count: int
    session_count: int
    is_faded: bool
    conditions: Conditions = Conditions()
    observed_scopes: tuple[Scope, ...] = ()
    """The scopes of the sessions that the counts come from."""

    @property
    def is_near_certain(self) -> bool:
        return bool(self.fix) and not self.success_count and self.session_count >= 2 and self.failure_count >= 3


class Pitfall(Struct, frozen=True):
    id: str
    group: str
    """The key of its group of failures. Unlike `id`, it can change as evidence arrives."""
    causes: tuple[Cause, ...]
    """The keys of the merged groups, largest group first."""
    action: str
    """The action that failed in most sessions."""
    predictors: tuple[Predictor, ...]
    """Most sessions first. Empty if the failure cannot be predicted from the call."""
    scopes: tuple[Scope, ...]
    status: PitfallStatus
    error: str
    """The most common error line, for reviewers. Agents are served `excerpts`."""
    fix: Fix | None
    withheld_fix: Fix | None
    """A corroborated fix that only reviewers see, because an error dictated it or it bypasses a safeguard."""
    failure_count: int
    success_count: int
    session_count: int
    cost: Cost
    first_seen: float | None
    last_seen: float | None
    projects: tuple[str, ...]
    topics: tuple[str, ...]
    """The word stems of the requests that led to it."""
    occurrences: tuple[Occurrence, ...]
    excerpts: tuple[ErrorExcerpt, ...]
    """One for each project and machine."""
    sightings: tuple[Sighting, ...] = ()
    sources: tuple[Source, ...] = ()
    unmuted_status: PitfallStatus = PitfallStatus.ACTIVE
    """The value of `status` while the pitfall is not muted."""
    is_action_ambiguous: bool = False
    """Whether every failure may have come from another command of its line."""
    has_dominant_predictor: bool = False
    """Whether the first of `predictors` covers more than half of the sessions."""
    former_ids: tuple[str, ...] = ()
    """The ids that redirect to `id`."""

    @property
    def category(self) -> FailureCategory:
        return self.causes[0].category

    @property
    def reach(self) -> Reach:
        return get_reach(self.scopes)


def apply_mute(pitfall: Pitfall, *, is_muted: bool) -> Pitfall:
    return replace(pitfall, status=PitfallStatus.MUTED if is_muted else pitfall.unmuted_status)


def get_reach(scopes: tuple[Scope, ...]) -> Reach:
    if any(scope.project for scope in scopes):
        return Reach.PROJECT
    return Reach.MACHINE if any(scope.machine or scope.account or scope.platform for scope in scopes) else Reach.TENANT


class Muting(Struct, frozen=True, omit_defaults=True, tag="muting"):
    pitfall_id: str
    muted: bool
    timestamp: float = 0.0
    aliases: tuple[str, ...] = ()
    """The other ids that the pitfall has had, or would get if it were mined from nothing."""
    evidence: tuple[str, ...] = ()
    """The hashes of the pitfall's latest failures when the decision was made."""
    who: str = ""
    """Empty in a statement of release 0.1.0."""
    reason: str = ""

    @property
    def id(self) -> str:
        return compute_content_id("muting", self.pitfall_id)

    @property
    def subject_id(self) -> str:
        return self.pitfall_id

    @property
    def summary(self) -> str:
        return f"pitfall {self.pitfall_id} is {'muted' if self.muted else 'not muted'}"
