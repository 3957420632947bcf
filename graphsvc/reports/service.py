"""Builds the report that GraphQL, the command line and the workbench's overview show."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from functools import partial
from heapq import nlargest

from msgspec.structs import replace

from graphsvc.domain.history_filter import HistoryFilter
from graphsvc.pitfalls.models import Pitfall, PitfallStatus
from graphsvc.pitfalls.service import PitfallService
from graphsvc.recurrence.models import ClusterOrder, ClusterRecord, MapFilter
from graphsvc.recurrence.service import RecurrenceService
from graphsvc.reports.models import PendingReview, Report, SkillEffect
from graphsvc.rules.models import Rule, RuleStatus
from graphsvc.rules.service import RuleService
from graphsvc.skills.lifecycle import Skill, SkillStatus
from graphsvc.skills.models import UsageResult
from graphsvc.skills.service import SkillService
from graphsvc.usage.models import UsageTotal
from graphsvc.usage.service import UsageService

DEFAULT_ROW_COUNT = 5
DEFAULT_NEW_PERIOD = timedelta(days=7)
MAX_SCANNED_ROWS = 1000


@dataclass(frozen=True)
class ReportService:
    usage: UsageService
    recurrence: RecurrenceService
    pitfalls: PitfallService
    rules: RuleService
    review: SkillService
    list_offered_skills: Callable[[str | None], list[Skill]]

    def build_report(self, history: HistoryFilter, zone: tzinfo = UTC, limit: int = DEFAULT_ROW_COUNT) -> Report:
        """Summarize `history` with days in `zone`, and with at most `limit` rows in each list."""
        return self._assemble_report(history, partial(self.usage.get_total, zone=zone), limit)

    def build_overview(self, history: HistoryFilter) -> Report:
        """Return a cheaper report, whose usage is in UTC and can be divided only by date and project."""
        return self._assemble_report(history, self.usage.get_daily_total, DEFAULT_ROW_COUNT)

    def _assemble_report(
        self, history: HistoryFilter, get_usage: Callable[[HistoryFilter], UsageTotal], limit: int
    ) -> Report:
        now = time.time()
        usage = get_usage(history)
        previous_usage, new_since = None, usage.last_seen and usage.last_seen - DEFAULT_NEW_PERIOD
        if history.since is not None:
            duration = min(now if history.until is None else history.until, now) - history.since
            previous_period = replace(history, since=history.since - duration, until=history.since)
            previous_usage = get_usage(previous_period)
            new_since = datetime.fromtimestamp(max(history.since, 0), UTC)
        costliest_procedures, new_procedures = self._list_procedures(history, new_since, limit)
        pitfalls = [
            pitfall for pitfall in self.pitfalls.list_pitfalls(history) if pitfall.status is not PitfallStatus.MUTED
        ]
        pitfalls.sort(key=lambda pitfall: (pitfall.cost.dollars, pitfall.cost.token_count), reverse=True)
        skills = [skill for skill in self.list_offered_skills(history.project) if skill.status is SkillStatus.ACTIVE]
        proposals = [skill for skill in skills if skill.get_proposal(now)]
        return Report(
            history=history,
            usage=usage,
            previous_usage=previous_usage,
            costliest_procedures=costliest_procedures,
            costliest_pitfalls=pitfalls[:limit],
            new_since=new_since,
            new_procedures=new_procedures,
            new_pitfalls=self._filter_new_pitfalls(pitfalls, history, new_since)[:limit] if new_since else [],
            rules=self._list_approved_rules(history, limit),
            skills=_list_skill_effects(skills, history, limit),
            pending=self._get_pending_review(history.project, proposals, limit),
        )

    def _list_procedures(
        self, history: HistoryFilter, new_since: datetime | None, limit: int
    ) -> tuple[list[ClusterRecord], list[ClusterRecord]]:
        """Return the `limit` costliest procedures, and the `limit` costliest that are new since `new_since`."""
        list_costliest = partial(self.recurrence.list_clusters, order=ClusterOrder.COST)
        if history.is_empty:
            new = list_costliest(MapFilter(min_first_seen=new_since), limit=limit) if new_since else []
            return list_costliest(MapFilter(), limit=limit), new
        # A project or period has each cluster's figures recomputed, so one scan serves both lists.
        procedures = list_costliest(MapFilter(history), limit=MAX_SCANNED_ROWS)
        new = self._filter_new_procedures(procedures, history, new_since) if new_since else []
        return procedures[:limit], new[:limit]

    def _filter_new_procedures(
        self, procedures: list[ClusterRecord], history: HistoryFilter, since: datetime
    ) -> list[ClusterRecord]:
        """Keep those whose first run in the project is at or after `since`. A period hides their earlier runs."""
        ids = [procedure.id for procedure in procedures if procedure.first_seen and procedure.first_seen >= since]
        unrestricted = self.recurrence.get_clusters(ids, HistoryFilter(history.project)).values() if ids else ()
        new_ids = {procedure.id for procedure in unrestricted if procedure.first_seen and procedure.first_seen >= since}
        return [procedure for procedure in procedures if procedure.id in new_ids]

    def _filter_new_pitfalls(self, pitfalls: list[Pitfall], history: HistoryFilter, since: datetime) -> list[Pitfall]:
        unrestricted = (
            pitfalls if history.since is None else self.pitfalls.list_pitfalls(HistoryFilter(history.project))
        )
        new_ids = {pitfall.id for pitfall in unrestricted if (pitfall.first_seen or 0) >= since.timestamp()}
        return [pitfall for pitfall in pitfalls if pitfall.id in new_ids]

    def _list_approved_rules(self, history: HistoryFilter, limit: int) -> list[Rule]:
        rules = self.rules.list_rules(history.project, RuleStatus.ACTIVE, None, MAX_SCANNED_ROWS)
        approved = (rule for rule in rules if history.until is None or (rule.approved_at or 0) < history.until)
        return nlargest(limit, approved, key=lambda rule: (rule.after.occasions, rule.approved_at or 0))

    def _get_pending_review(self, project: str | None, proposals: list[Skill], limit: int) -> PendingReview:
        return PendingReview(
            candidate_count=self.review.count_candidates(project),
            rule_count=self.rules.count_rules(project, RuleStatus.QUARANTINED),
            proposal_count=len(proposals),
            candidates=self.review.list_candidates(project, limit),
            rules=self.rules.list_rules(project, RuleStatus.QUARANTINED, None, limit),
            proposals=proposals[:limit],
        )


def _list_skill_effects(skills: list[Skill], history: HistoryFilter, limit: int) -> list[SkillEffect]:
    """Return those of `skills` that were approved before the period ended, most loaded first."""
    period = replace(history, project=None)
    effects = []
    for skill in skills:
        if history.until is None or skill.effective_decisions[0].at < history.until:
            results = [outcome.use for outcome in skill.outcomes if period.includes("", outcome.at)]
            manual_run_count = results.count(UsageResult.BY_HAND)
            effects.append(SkillEffect(skill, len(results) - manual_run_count, manual_run_count))
    return nlargest(limit, effects, key=lambda effect: (effect.load_count, effect.manual_run_count))
