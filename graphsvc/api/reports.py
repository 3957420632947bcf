"""GraphQL types and the query for the report of a period."""

from datetime import datetime

import strawberry

from graphsvc.api.context import Info, run_in_thread, validate_page_size
from graphsvc.api.fields import First, Since, Until, describe_field, describe_resolver
from graphsvc.api.pitfalls import Pitfall
from graphsvc.api.recurrence import Cluster
from graphsvc.api.rules import Rule
from graphsvc.api.skills import Candidate, Skill
from graphsvc.api.usage import TimeZone, Usage, UsageProject
from graphsvc.domain.access import Role
from graphsvc.domain.history_filter import create_history_filter
from graphsvc.pitfalls import models as pitfall_models
from graphsvc.pitfalls.service import filter_for_agent
from graphsvc.reports import models
from graphsvc.reports.service import DEFAULT_ROW_COUNT
from graphsvc.usage.time_zones import parse_time_zone


@strawberry.type(description="An active skill, and how its procedure was run in the report's period.")
class SkillEffect:
    skill: Skill = describe_field("Its `before` and `after` compare manual runs with its uses.")
    loads: int = describe_field("The times that it was used.")
    manual_runs: int = describe_field("The times that the procedure was run without it.")


@strawberry.type(description="What waits for a decision now, whatever the period. Counts stop at 1,000.")
class PendingReview:
    candidate_count: int = describe_field("Skill candidates.")
    rule_count: int = describe_field("Quarantined rules, corrections included.")
    proposal_count: int = describe_field("Skills for which retiring or recompiling is proposed.")
    candidates: list[Candidate] = describe_field("The first of them.")
    rules: list[Rule] = describe_field("The first of them.")
    proposals: list[Skill] = describe_field("The first of them.")

    @classmethod
    def from_model(cls, pending: models.PendingReview) -> "PendingReview":
        return cls(
            candidate_count=pending.candidate_count,
            rule_count=pending.rule_count,
            proposal_count=pending.proposal_count,
            candidates=list(map(Candidate.from_model, pending.candidates)),
            rules=list(map(Rule.from_model, pending.rules)),
            proposals=list(map(Skill.from_model, pending.proposals)),
        )


@strawberry.type(description="The summary of a period. The figures of procedures and pitfalls are restricted to it.")
class Report:
    project: str | None = describe_field("Null for all projects.")
    since: datetime | None = describe_field("Null from the start of the history.")
    until: datetime | None = describe_field("Exclusive. Null up to now.")
    usage: Usage = describe_field("What was spent.")
    previous_usage: Usage | None = describe_field("In the equally long period before. Null without `since`.")
    costliest_procedures: list[Cluster] = describe_field("By dollars, then tokens. Procedures can overlap.")
    costliest_pitfalls: list[Pitfall] = describe_field("By dollars, then tokens. Muted ones are omitted.")
    new_since: datetime | None = describe_field("`since`, or else a week before the latest request.")
    new_procedures: list[Cluster] = describe_field("Those first seen from `newSince` on, costliest first.")
    new_pitfalls: list[Pitfall] = describe_field("Those first seen from `newSince` on, costliest first.")
    rules: list[Rule] = describe_field("Active ones, most often applicable first. See `obeyedBefore`, `obeyedAfter`.")
    skills: list[SkillEffect] = describe_field("Active ones, most used first.")
    pending: PendingReview = describe_field("What waits for a decision.")

    @classmethod
    def from_model(cls, report: models.Report, since: datetime | None, until: datetime | None, role: Role) -> "Report":
        def convert_pitfall(pitfall: pitfall_models.Pitfall) -> Pitfall:
            is_agent = role is Role.AGENT
            return Pitfall.from_model(filter_for_agent(pitfall, report.history.project) if is_agent else pitfall)

        return cls(
            project=report.history.project,
            since=since,
            until=until,
            usage=Usage.from_total(report.usage),
            previous_usage=Usage.from_total(report.previous_usage) if report.previous_usage else None,
            costliest_procedures=list(map(Cluster.from_model, report.costliest_procedures)),
            costliest_pitfalls=list(map(convert_pitfall, report.costliest_pitfalls)),
            new_since=report.new_since,
            new_procedures=list(map(Cluster.from_model, report.new_procedures)),
            new_pitfalls=list(map(convert_pitfall, report.new_pitfalls)),
            rules=list(map(Rule.from_model, report.rules)),
            skills=[
                SkillEffect(
                    skill=Skill.from_model(effect.skill), loads=effect.load_count, manual_runs=effect.manual_run_count
                )
                for effect in report.skills
            ],
            pending=PendingReview.from_model(report.pending),
        )


@strawberry.type
class ReportQueries:
    @describe_resolver("What was spent and on what, what is new, what decisions changed, and what waits for one.")
    async def report(
        self,
        info: Info,
        project: UsageProject = None,
        since: Since = None,
        until: Until = None,
        time_zone: TimeZone = None,
        first: First = DEFAULT_ROW_COUNT,
    ) -> Report:
        tenant, limit = info.context.tenant, validate_page_size(first, DEFAULT_ROW_COUNT)
        history = create_history_filter(tenant.resolve_project_name(project), since, until)
        report = await run_in_thread(tenant.reports.build_report, history, parse_time_zone(time_zone), limit)
        return Report.from_model(report, since, until, info.context.caller.role)
