"""The contents of a report."""

from datetime import datetime

from msgspec import Struct

from graphsvc.domain.history_filter import HistoryFilter
from graphsvc.pitfalls.models import Pitfall
from graphsvc.recurrence.models import ClusterRecord
from graphsvc.rules.models import Rule
from graphsvc.skills.lifecycle import Skill
from graphsvc.skills.models import Candidate
from graphsvc.usage.models import UsageTotal


class SkillEffect(Struct, frozen=True):
    """An active skill, and how its procedure was run in the report's period."""

    skill: Skill
    load_count: int
    manual_run_count: int


class PendingReview(Struct, frozen=True):
    """What waits for a decision now, whatever the period. The lists hold the first few of each count."""

    candidate_count: int
    rule_count: int
    proposal_count: int
    candidates: list[Candidate]
    rules: list[Rule]
    proposals: list[Skill]
    """Active skills for which retiring or recompiling is proposed."""


class Report(Struct, frozen=True):
    history: HistoryFilter
    usage: UsageTotal
    previous_usage: UsageTotal | None
    """Of the equally long period that ends at `history.since`, if that is set."""
    costliest_procedures: list[ClusterRecord]
    costliest_pitfalls: list[Pitfall]
    new_since: datetime | None
    """`history.since`, or else a week before the latest request. None if the logs have no times."""
    new_procedures: list[ClusterRecord]
    new_pitfalls: list[Pitfall]
    rules: list[Rule]
    """Active rules that were approved before the period ended, those with most occasions since approval first."""
    skills: list[SkillEffect]
    pending: PendingReview
