"""The state machine of a skill. Its state is the replay of its decisions; an invalid transition is ignored."""

from collections.abc import Iterable
from enum import StrEnum

from msgspec import Struct
from msgspec.structs import replace

from graphsvc.domain.revisions import format_revision
from graphsvc.skills.models import Decision, Ruling, Signature, SkillOutcome, UsageResult, Version

DAY_SECONDS = 86_400

# The limits at which retiring a skill is proposed.
NEVER_USED_DAYS = 14
UNUSED_DAYS = 45
MIN_SUCCESS_RATIO = 0.4
MIN_OUTCOMES_FOR_RATIO = 3


class SkillStatus(StrEnum):
    ACTIVE = "active"
    RETIRED = "retired"
    REJECTED = "rejected"
    REOPENED = "reopened"
    """Its rejection was undone, so its procedure can be a candidate again."""
    HAND_WRITTEN = "hand_written"
    """Not made by graphsvc. It is known only because a log shows an agent loading it."""


class RunMedians(Struct, frozen=True):
    """The median duration and token count of `runs` runs."""

    runs: int = 0
    seconds: float | None = None
    tokens: float | None = None


class Proposal(Struct, frozen=True):
    """A suggestion to a reviewer: to retire a skill if `retire` is true, and otherwise to recompile it."""

    retire: bool
    reason: str


_TRANSITIONS: dict[tuple[SkillStatus | None, Ruling], SkillStatus] = {
    (None, Ruling.APPROVE): SkillStatus.ACTIVE,
    (None, Ruling.REJECT): SkillStatus.REJECTED,
    (SkillStatus.ACTIVE, Ruling.APPROVE): SkillStatus.ACTIVE,
    (SkillStatus.ACTIVE, Ruling.KEEP): SkillStatus.ACTIVE,
    (SkillStatus.ACTIVE, Ruling.RETIRE): SkillStatus.RETIRED,
    (SkillStatus.RETIRED, Ruling.RESTORE): SkillStatus.ACTIVE,
    (SkillStatus.REJECTED, Ruling.RESTORE): SkillStatus.REOPENED,
    (SkillStatus.REOPENED, Ruling.APPROVE): SkillStatus.ACTIVE,
    (SkillStatus.REOPENED, Ruling.REJECT): SkillStatus.REJECTED,
}


class Skill(Struct, frozen=True):
    """`replay_decisions` sets the fields up to `decisions`, and the catalog derives the rest."""

    id: str
    name: str
    status: SkillStatus
    decisions: tuple[Decision, ...] = ()
    cluster_id: str | None = None
    outcomes: tuple[SkillOutcome, ...] = ()
    """Oldest first."""
    before: RunMedians = RunMedians()
    """Manual runs before the first approval."""
    after: RunMedians = RunMedians()
    """Successful uses of the skill."""
    has_drifted: bool = False
    """Whether the manual runs since the last review require other actions than any reviewed version."""
    touches: tuple[str, ...] = ()
    """The keys of the entities that it accesses and that have dependents."""
    evidence_forgotten_at: float | None = None

    @property
    def revision(self) -> str:
        return format_revision(len(self.decisions), self.id)

    @property
    def versions(self) -> list[Version]:
        """The approved versions, oldest first."""
        return [
            decision.version for decision in self.decisions if decision.ruling is Ruling.APPROVE and decision.version
        ]

    @property
    def active_version(self) -> Version | None:
        return self.versions[-1] if self.status is SkillStatus.ACTIVE else None

    @property
    def names(self) -> set[str]:
        """Its current name and those of its earlier versions, under which logs may show it being loaded."""
        return {self.name, *(version.name for version in self.versions)}

    @property
    def effective_decisions(self) -> tuple[Decision, ...]:
        """`decisions` without each rejection that was undone, and without the decision that undid it."""
        decisions = self.decisions
        while len(decisions) > 1 and decisions[0].ruling is Ruling.REJECT:
            decisions = decisions[2:]
        return decisions

    @property
    def signatures(self) -> list[Signature]:
        """The signature of every version in `effective_decisions`, whether or not it was approved."""
        return [decision.version.signature for decision in self.effective_decisions if decision.version]

    @property
    def loads(self) -> list[SkillOutcome]:
        """The outcomes in which the skill was used."""
        return [outcome for outcome in self.outcomes if outcome.use is not UsageResult.BY_HAND]

    @property
    def effectiveness(self) -> float | None:
        """The share that succeeded of the `loads` whose result is known, or None if there is no such load."""
        results = [load.use for load in self.loads if load.use is not UsageResult.LOADED]
        return results.count(UsageResult.SUCCEEDED) / len(results) if results else None

    @property
    def has_regressed(self) -> bool:
        """Whether the skill has ever succeeded, and its last two completed uses since the last decision failed."""
        completed = (UsageResult.SUCCEEDED, UsageResult.FAILED)
        results = [load.use for load in self._loads_since_review if load.use in completed]
        has_succeeded = any(outcome.use is UsageResult.SUCCEEDED for outcome in self.outcomes)
        return has_succeeded and results[-2:] == [UsageResult.FAILED] * 2

    def get_proposal(self, now: float) -> Proposal | None:
        """Return the first proposal that applies to an active skill, judged by its use since the last decision."""
        if self.status is not SkillStatus.ACTIVE:
            return None
        if reason := self._find_retirement_reason(now):
            return Proposal(retire=True, reason=reason)
        if self.has_regressed:
            return Proposal(retire=False, reason="It failed twice running, after earlier success.")
        if self.has_drifted:
            return Proposal(
                retire=False, reason="The steps that are taken by hand have drifted from the approved ones."
            )
        return None

    def _find_retirement_reason(self, now: float) -> str | None:
        reviewed_at, loads = self.decisions[-1].at, self._loads_since_review
        if (self.evidence_forgotten_at or 0) > reviewed_at:
            return "Some or all of the evidence that it was approved on has been forgotten."
        results = [load.use for load in loads if load.use is not UsageResult.LOADED]
        success_count = results.count(UsageResult.SUCCEEDED)
        is_unreliable = len(results) >= MIN_OUTCOMES_FOR_RATIO and success_count < MIN_SUCCESS_RATIO * len(results)
        if is_unreliable and not self.has_regressed:
            return f"It succeeded {success_count} of {len(results)} times."
        if results[-2:] == [UsageResult.ABANDONED] * 2:
            return "It was loaded and abandoned twice running."
        idle_days = (now - (loads[-1].at if loads else reviewed_at)) / DAY_SECONDS
        if not self.loads and idle_days >= NEVER_USED_DAYS:
            return f"It was never used in {idle_days:.0f} days."
        if idle_days >= UNUSED_DAYS:
            return f"It has not been used for {idle_days:.0f} days."
        return None

    @property
    def _loads_since_review(self) -> list[SkillOutcome]:
        return [load for load in self.loads if not self.decisions or load.at >= self.decisions[-1].at]


def apply_decision(skill: Skill | None, decision: Decision) -> Skill | None:
    """Return the skill after `decision`, or None if the transition is invalid. `skill` is None before any decision."""
    status = _TRANSITIONS.get((skill.status if skill else None, decision.ruling))
    if status is None:
        return None
    skill = skill or Skill(decision.skill_id, "", status)
    skill = replace(skill, status=status, decisions=(*skill.decisions, decision))
    if decision.ruling in (Ruling.APPROVE, Ruling.REJECT):
        return replace(skill, name=decision.version.name) if decision.version else None
    return skill


def replay_decisions(decisions: Iterable[Decision]) -> dict[str, Skill]:
    """Apply `decisions` in time order, and return the resulting skills by id."""
    skills: dict[str, Skill] = {}
    for decision in sorted(decisions, key=lambda decision: (decision.at, decision.id)):
        if skill := apply_decision(skills.get(decision.skill_id), decision):
            skills[skill.id] = skill
    return skills
