"""GraphQL types, queries and mutations for rules: definition, induction, review, search and export."""

import time
from datetime import UTC, datetime
from enum import Enum
from functools import partial
from itertools import islice
from typing import Annotated

import msgspec
import strawberry
from strawberry.scalars import JSON

from graphsvc.api.context import Info, run_in_thread, validate_page_size
from graphsvc.api.fields import ActorName, First, Reason, describe_argument, describe_field, describe_resolver
from graphsvc.api.skills import Revision
from graphsvc.domain.access import Role
from graphsvc.domain.errors import InvalidInputError
from graphsvc.logs import read_messages
from graphsvc.pipeline.rule_induction import (
    InductionResult,
    induce_from_session,
    induce_from_stored,
)
from graphsvc.pipeline.rule_outcomes import build_rule_outcome
from graphsvc.pitfalls.models import Scope
from graphsvc.pitfalls.service import filter_for_agent
from graphsvc.rules import models
from graphsvc.rules.evidence import select_quoted_mentions
from graphsvc.rules.evidence_notes import describe_evidence
from graphsvc.rules.export import DEFAULT_BUDGET, build_export
from graphsvc.rules.models import (
    DEFAULT_PRIORITY,
    Move,
    RuleContent,
    RuleOrigin,
    RuleOutcome,
    RuleSettings,
    RuleStatus,
    find_unmet_criteria,
)
from graphsvc.storage.properties import convert_to_datetime

strawberry.enum(Move, description="What can be done to a rule. FORCE validates a flagged one.")
strawberry.enum(RuleOrigin, description="A definition, a successful run, corrections, a model's reply, or its advice.")
strawberry.enum(RuleStatus, description="Where a rule stands.")


@strawberry.input(description="A new rule.")
class RuleInput:
    text: str = describe_field("What to do. `never run X` and `X before Y` are also checked.")
    priority: int = strawberry.field(description="From 0 to 1,000; the highest comes first.", default=DEFAULT_PRIORITY)
    tags: list[str] = strawberry.field(description="Words to find it by.", default_factory=list)
    condition: str = strawberry.field(description="`always`, `topic=X` or `tag=X`; any other is always.", default="")
    steps: list[str] = strawberry.field(description="In order.", default_factory=list)
    variables: list[str] = strawberry.field(description="The `{names}` in its steps.", default_factory=list)
    success_criteria: list[str] = strawberry.field(description="Words that a good run prints.", default_factory=list)
    project: str | None = strawberry.field(description="Without one, it holds in all.", default=None)


@strawberry.type(description="How often a rule was obeyed in the logs.")
class Obedience:
    obeyed: int = describe_field("Of the occasions.")
    occasions: int = describe_field("Runs of the later command; or, for `never`, sessions.")


@strawberry.type(description="Something that was done to a rule.")
class RuleChange:
    move: Move = describe_field("What.")
    who: str = describe_field("A token, with any name that was given.")
    at: datetime = describe_field("When.")
    reason: str = describe_field("Why.")


@strawberry.type(description="A message in which a person asked for a rule.")
class RuleCitation:
    quote: str = describe_field("What they typed.")
    session_id: str = describe_field("The session of the message.")
    sent_at: datetime | None = describe_field("Null if the log has no times.")


@strawberry.type(description="How often people had to ask for a rule, in root sessions.")
class Repetitions:
    requested_before: int = describe_field("Sessions that asked for it before its approval.")
    sessions_before: int = describe_field("Out of this many that were distilled.")
    requested_after: int = describe_field("Sessions that asked for it since.")
    sessions_after: int = describe_field("Out of this many that were distilled.")
    undistilled_sessions: int = describe_field(
        "Sessions since its approval that are left out, as no job has read them."
    )
    is_ineffective: bool = describe_field(
        "Whether it is asked for as often as before, so it needs rewording or removal."
    )


@strawberry.type(description="How many root sessions of its projects met the failure that advice is about.")
class FailureRate:
    failed_before: int = describe_field("Sessions with the failure that started before the approval.")
    sessions_before: int = describe_field("Out of this many.")
    failed_after: int = describe_field("Sessions with the failure that started since.")
    sessions_after: int = describe_field("Out of this many.")
    is_ineffective: bool = describe_field("Whether it fails as often as before, so it needs rewording or removal.")


@strawberry.type(description="Something that every agent on the team should remember.")
class Rule:
    rule: strawberry.Private[models.Rule]
    id: strawberry.ID = describe_field("Stays the same.")
    text: str = describe_field("What to do.")
    priority: int = describe_field("The highest comes first.")
    tags: list[str] = describe_field("Words to find it by.")
    condition: str | None = describe_field("When it is activated.")
    steps: list[str] = describe_field("In order.")
    variables: list[str] = describe_field("The `{names}` in its steps.")
    success_criteria: list[str] = describe_field("Words that a good run prints.")
    project: str | None = describe_field("Null if it holds in all.")
    provenance: RuleOrigin = describe_field("Where it came from.")
    status: RuleStatus = describe_field("Only an active rule reaches an agent.")
    flag: str | None = describe_field("Why it cannot be validated without force.")
    success_count: int = describe_field("Each session counts once.")
    failure_count: int = describe_field("Each session counts once.")
    quotes: list[str] = describe_field("For a correction: what people typed. For advice: failures.")
    session_ids: list[str] = describe_field("For a correction: the root sessions in which they did.")
    remark: strawberry.Private[str | None] = None

    @describe_resolver("The messages that `quotes` come from, in the same order.")
    def citations(self) -> list[RuleCitation]:
        return [
            RuleCitation(
                quote=mention.quote, session_id=mention.session_id, sent_at=convert_to_datetime(mention.sent_at)
            )
            for mention in select_quoted_mentions(self.rule.mentions)
        ]

    @describe_resolver("Whether a model wrote its text. graphsvc has verified the quotes, and the commands in it.")
    def model_written(self) -> bool:
        return self.rule.is_model_written

    @describe_resolver("What a reviewer should know about its evidence, such as that it was said only once.")
    def evidence_notes(self) -> list[str]:
        return describe_evidence(self.rule)

    @describe_resolver("Null unless it is active, and people have asked for it in their own words.")
    async def repetitions(self, info: Info) -> Repetitions | None:
        if self.rule.status is not RuleStatus.ACTIVE or not self.rule.mentions:
            return None
        counts = await info.context.load_batched(info.context.tenant.preferences.count_repetitions, self.rule.id)
        return Repetitions(**msgspec.structs.asdict(counts), is_ineffective=counts.is_ineffective) if counts else None

    @describe_resolver("Null unless it is advice on pitfalls.")
    async def failure_rate(self, info: Info) -> FailureRate | None:
        if not (
            self.rule.advice
            and (
                rate := await info.context.load_batched(info.context.tenant.advice.compute_failure_rates, self.rule.id)
            )
        ):
            return None
        is_ineffective = rate.is_ineffective and not self.rule.advice.is_dismissal
        return FailureRate(**msgspec.structs.asdict(rate), is_ineffective=is_ineffective)

    @describe_resolver("Changes with its content and each decision. Send it with a decision.")
    def revision(self) -> str:
        return self.rule.revision

    @describe_resolver("What is checked, such as `lint before push`. Null if the text cannot be checked.")
    def check(self) -> str | None:
        return str(self.rule.check) if self.rule.check else None

    @describe_resolver("Before it was approved. Null if it cannot be checked.")
    def obeyed_before(self) -> Obedience | None:
        return self._convert_compliance(self.rule.before)

    @describe_resolver("Since it was approved. Null if it cannot be checked.")
    def obeyed_after(self) -> Obedience | None:
        return self._convert_compliance(self.rule.after)

    @describe_resolver("What its author may not expect.")
    def warnings(self) -> list[str]:
        content = self.rule.content
        unknown = f"The condition {content.condition!r} is not understood, so the rule is always active."
        return [*[unknown] * content.has_unknown_condition, *filter(None, [self.rule.flag, self.remark])]

    @describe_resolver("Oldest first.")
    def changes(self) -> list[RuleChange]:
        return [
            RuleChange(
                move=change.move, who=change.who, at=datetime.fromtimestamp(change.at, UTC), reason=change.reason
            )
            for change in self.rule.changes
        ]

    def _convert_compliance(self, tally: models.ComplianceCounts) -> Obedience | None:
        return Obedience(obeyed=tally.obeyed, occasions=tally.occasions) if self.rule.check else None

    @classmethod
    def from_model(cls, rule: models.Rule) -> "Rule":
        content = rule.content
        return cls(
            rule=rule,
            id=strawberry.ID(rule.id),
            text=content.text,
            priority=content.priority,
            tags=list(content.tags),
            condition=content.condition or None,
            steps=list(content.steps),
            variables=list(content.variables),
            success_criteria=list(content.success_criteria),
            project=content.project,
            provenance=content.origin,
            status=rule.status,
            flag=rule.flag,
            success_count=rule.successes,
            failure_count=rule.failures,
            quotes=list(rule.quotes),
            session_ids=list(rule.session_ids),
        )


@strawberry.type(description="A quarantined rule that was found in people's own words.")
class Correction:
    id: strawberry.ID = describe_field("The rule's id, for `validateRule` or `removeRule`.")
    revision: str = describe_field("The rule's. Send it with a decision.")
    text: str = describe_field("A proposed wording.")
    quotes: list[str] = describe_field("What people typed.")
    session_ids: list[str] = describe_field("The root sessions in which they did.")
    model_written: bool = describe_field("Whether a model wrote `text`.")
    evidence_notes: list[str] = describe_field("What a reviewer should know, such as that it was said only once.")


@strawberry.type(description="A rule or an approved skill that a search found.")
class Procedure:
    id: strawberry.ID = describe_field("The rule's or the skill's.")
    score: float = describe_field("1 for the best match, 1/2 for the next, and so on.")
    text: str = describe_field("The whole procedure: a rule with its steps, or a skill's SKILL.md.")
    rule: Rule | None = describe_field("Null for a skill.")
    skill: str | None = describe_field("The skill's name. Null for a rule.")

    @classmethod
    def from_model(cls, result: models.SearchResult) -> "Procedure":
        rule = Rule.from_model(result.rule) if result.rule else None
        return cls(
            id=strawberry.ID(result.id), score=result.score, text=result.text, rule=rule, skill=result.skill_name
        )


@strawberry.type(description="What came of recording an outcome.")
class RecordedOutcome:
    promoted: bool = describe_field("Whether it made the rule active.")
    refused: bool = describe_field("Whether it would have, were the rule not flagged.")
    success_count: int = describe_field("The rule's successes so far.")


@strawberry.type(description="Whether a run's output meets a rule's success criteria.")
class Verification:
    verified: bool = describe_field("False if the rule has no criteria.")
    unmet: list[str] = describe_field("Those whose whole words are not in the output.")


@strawberry.type(description="Lines for a project's instruction file.")
class RulesExport:
    lines: list[str] = describe_field("A Markdown list: rules by priority, then pitfalls.")
    left_out: int = describe_field("How many more did not fit.")


@strawberry.enum(description="COMPILER needs no model. MODEL also words the rule, and needs one to be configured.")
class Inducer(Enum):
    COMPILER = "compiler"
    MODEL = "model"


RuleId = Annotated[strawberry.ID, describe_argument("The rule's id.")]
ProjectFilter = Annotated[str | None, describe_argument("Only those that hold in this project.")]
CurrentProject = Annotated[
    str | None, describe_argument("The project at hand. Without it or `cwd`, only rules for all projects.")
]
Cwd = Annotated[str | None, describe_argument("A working folder, which names the project.")]
RuleProject = Annotated[str | None, describe_argument("The project that the rule is for.")]
InducerArgument = Annotated[Inducer, describe_argument("What makes the rule.")]


@strawberry.type
class RuleQueries:
    @describe_resolver("Those with `status`, or else the active and quarantined ones. Highest priority first.")
    async def rules(
        self,
        info: Info,
        project: ProjectFilter = None,
        status: Annotated[RuleStatus | None, describe_argument("Only those with this status.")] = None,
        first: First = 1000,
        skip: Annotated[int, describe_argument("How many to pass over.")] = 0,
    ) -> list[Rule]:
        tenant, limit = info.context.tenant, validate_page_size(first, 1000)
        matches = await run_in_thread(
            tenant.rules.list_rules, tenant.resolve_project_name(project), status, None, limit, max(skip, 0)
        )
        return list(map(Rule.from_model, matches))

    @describe_resolver("Preferences found in people's own words that wait for review, best first.")
    async def corrections(self, info: Info, project: ProjectFilter = None, first: First = 20) -> list[Correction]:
        tenant, pending_filter = info.context.tenant, (RuleStatus.QUARANTINED, RuleOrigin.CORRECTION)
        matches = await run_in_thread(
            tenant.rules.list_rules,
            tenant.resolve_project_name(project),
            *pending_filter,
            validate_page_size(first, 20),
        )
        return [
            Correction(
                id=rule.id,
                revision=rule.rule.revision,
                text=rule.text,
                quotes=rule.quotes,
                session_ids=rule.session_ids,
                model_written=rule.rule.is_model_written,
                evidence_notes=describe_evidence(rule.rule),
            )
            for rule in map(Rule.from_model, matches)
        ]

    @describe_resolver("The active rules that match, highest priority first.")
    async def activate_rules(
        self,
        info: Info,
        topic: Annotated[str | None, describe_argument("Meets `topic=X`.")] = None,
        tags: Annotated[list[str] | None, describe_argument("Each meets `tag=X`.")] = None,
        project: CurrentProject = None,
        cwd: Cwd = None,
        first: First = 1000,
    ) -> list[Rule]:
        snapshot = info.context.tenant.snapshot
        matches = snapshot.rules.activate(snapshot.project_index.find_project(project, cwd), topic, tags or ())
        return list(map(Rule.from_model, islice(matches, validate_page_size(first, 1000))))

    @describe_resolver("Full-text search of rules and approved skills, best first.")
    async def search_procedures(
        self,
        info: Info,
        query: Annotated[str, describe_argument("Plain words.")],
        top_k: Annotated[int, describe_argument("How many, at most 1,000.")] = 5,
        include_quarantined: Annotated[bool, describe_argument("Those that are flagged are left out even so.")] = False,
        project: ProjectFilter = None,
    ) -> list[Procedure]:
        tenant, limit = info.context.tenant, validate_page_size(top_k, 5, "topK")
        rows = await run_in_thread(
            tenant.rules.search, query, tenant.resolve_project_name(project), limit, include_quarantined
        )
        return list(map(Procedure.from_model, rows))

    @describe_resolver("Whether some output meets a rule's success criteria.")
    async def check_success_criteria(
        self, info: Info, id: RuleId, output: Annotated[str, describe_argument("What the run printed.")]
    ) -> Verification:
        criteria = (await run_in_thread(info.context.tenant.rules.get_rule, id)).content.success_criteria
        unmet = find_unmet_criteria(criteria, output)
        return Verification(verified=bool(criteria) and not unmet, unmet=unmet)

    @describe_resolver("What `graphsvc rules export` writes. Flagged text is never in it.")
    async def rules_export(
        self,
        info: Info,
        project: CurrentProject = None,
        cwd: Cwd = None,
        budget: Annotated[int, describe_argument("The most characters.")] = DEFAULT_BUDGET,
    ) -> RulesExport:
        snapshot = info.context.tenant.snapshot
        name = snapshot.project_index.find_project(project, cwd)
        ranked = snapshot.learned.briefing_index.rank_for_session(Scope(project=name or ""))
        pitfalls = (
            filter_for_agent(pitfall, name) for pitfall in ranked if not snapshot.rules.find_advice(pitfall, name)
        )
        advice = snapshot.rules.list_advice(snapshot.pitfalls.values(), name)
        export = build_export([*snapshot.rules.list_for_project(name), *advice], pitfalls, budget)
        return RulesExport(lines=export.lines, left_out=export.omitted_count)


@strawberry.type
class RuleMutations:
    @describe_resolver(
        "Stores a rule: active if a reviewer defines it and it is not flagged, and otherwise quarantined."
    )
    async def define_rule(
        self, info: Info, rule: Annotated[RuleInput, describe_argument("What it says.")], by: ActorName = None
    ) -> Rule:
        caller, tenant = info.context.caller, info.context.tenant
        content = msgspec.convert(vars(rule) | {"project": tenant.resolve_project_name(rule.project)}, RuleContent)
        define = partial(tenant.rules.define, content, caller.format_actor(by), is_reviewer=caller.is_reviewer)
        return Rule.from_model(await run_in_thread(define))

    @describe_resolver("Makes a quarantined rule from a trajectory. Null if it failed, or held nothing to use again.")
    async def induce_rule(
        self,
        info: Info,
        messages: Annotated[JSON, describe_argument("The trajectory, as OpenAI or Anthropic messages.")],
        succeeded: Annotated[bool, describe_argument("Whether it reached its goal.")],
        project: RuleProject = None,
        inducer: InducerArgument = Inducer.COMPILER,
    ) -> Rule | None:
        return await _induce_from_messages(info, messages, succeeded, project, inducer)

    @describe_resolver("The same from a stored session, or from a finished run's messages and status.")
    async def induce_rule_from_run(
        self,
        info: Info,
        session_id: Annotated[str | None, describe_argument("Its last piece of work is used.")] = None,
        messages: Annotated[JSON | None, describe_argument("The run, as OpenAI or Anthropic messages.")] = None,
        status: Annotated[str | None, describe_argument("Only `completed` is success.")] = None,
        project: RuleProject = None,
        inducer: InducerArgument = Inducer.COMPILER,
    ) -> Rule | None:
        if session_id is None and messages is not None and status is not None:
            return await _induce_from_messages(info, messages, status.strip().lower() == "completed", project, inducer)
        if session_id is None or messages is not None:
            raise InvalidInputError("Give either `sessionId`, or `messages` and `status`.")
        tenant, actor = info.context.tenant, info.context.caller.format_actor(None)
        return _convert_induced_rule(
            await run_in_thread(
                partial(induce_from_stored, tenant, session_id, actor, by_a_model=inducer is Inducer.MODEL)
            )
        )

    @describe_resolver("Records how following a rule went.")
    async def record_rule_outcome(
        self,
        info: Info,
        id: RuleId,
        succeeded: Annotated[bool, describe_argument("How it ended.")],
        session_id: Annotated[str | None, describe_argument("A session counts once, however often it reports.")] = None,
    ) -> RecordedOutcome:
        tenant, is_reviewer = info.context.tenant, info.context.caller.is_reviewer
        outcome = RuleOutcome(id, succeeded, f"at {time.time_ns()}", is_reviewer)
        if session_id:
            rule = await run_in_thread(tenant.rules.get_rule, id)
            outcome = await run_in_thread(build_rule_outcome, tenant, rule, session_id[:300], succeeded, is_reviewer)
        recorded = await run_in_thread(partial(tenant.rules.record_outcome, outcome, may_replace=is_reviewer))
        return RecordedOutcome(**msgspec.structs.asdict(recorded))

    @describe_resolver("Lifts a rule's quarantine, in the reviewer's own words if they give any. For a reviewer.")
    async def validate_rule(
        self,
        info: Info,
        id: RuleId,
        reason: Reason = None,
        force: Annotated[bool, describe_argument("Even though it is flagged.")] = False,
        text: Annotated[str | None, describe_argument("Replaces its text.")] = None,
        by: ActorName = None,
        revision: Revision = None,
    ) -> Rule:
        actor, validate = (
            info.context.caller.authorize_reviewer("validate a rule", by),
            info.context.tenant.rules.validate,
        )
        return Rule.from_model(
            await run_in_thread(partial(validate, id, actor, reason or "", force=force, text=text, revision=revision))
        )

    @describe_resolver("Takes a rule away, or turns a proposed one down, and keeps the record. For a reviewer.")
    async def remove_rule(
        self, info: Info, id: RuleId, reason: Reason = None, by: ActorName = None, revision: Revision = None
    ) -> bool:
        actor = info.context.caller.authorize_reviewer("remove a rule", by)
        await run_in_thread(info.context.tenant.rules.remove, id, actor, reason or "", revision)
        return True

    @describe_resolver("Undoes `removeRule`: the rule is active or quarantined, as it was before. For a reviewer.")
    async def restore_rule(
        self, info: Info, id: RuleId, reason: Reason = None, by: ActorName = None, revision: Revision = None
    ) -> Rule:
        actor = info.context.caller.authorize_reviewer("restore a rule", by)
        return Rule.from_model(
            await run_in_thread(info.context.tenant.rules.restore, id, actor, reason or "", revision)
        )

    @describe_resolver("Lets induced rules become active by succeeding. For a reviewer.")
    async def configure_rules(
        self,
        info: Info,
        promote_after_successes: Annotated[int | None, describe_argument("Null, the default, is never.")] = None,
    ) -> bool:
        info.context.caller.require_role(Role.REVIEWER, "configure rules")
        if promote_after_successes is not None and promote_after_successes < 1:
            raise InvalidInputError("`promoteAfterSuccesses` must be at least 1, or null.")
        await run_in_thread(info.context.tenant.save_statement, RuleSettings(promote_after_successes))
        return True


async def _induce_from_messages(
    info: Info, messages: object, succeeded: bool, project: str | None, inducer: Inducer
) -> Rule | None:
    if messages == []:
        return None
    document = {"id": "trajectory", "messages": messages, "project": project, "success": succeeded}
    session, actor = await run_in_thread(read_messages, document), info.context.caller.format_actor(None)
    return _convert_induced_rule(
        await run_in_thread(
            partial(induce_from_session, info.context.tenant, session, actor, by_a_model=inducer is Inducer.MODEL)
        )
    )


def _convert_induced_rule(induced: InductionResult) -> Rule | None:
    if not induced.rule:
        return None
    rule = Rule.from_model(induced.rule)
    if induced.model_failure:
        rule.remark = f"It was worded without the model. {induced.model_failure}"
    return rule
