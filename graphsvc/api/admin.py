"""GraphQL operations on a tenant as a whole: `status`, `rebuild` and `forget`."""

from typing import Annotated

import strawberry
from msgspec.structs import asdict

from graphsvc.api.context import Info, run_in_thread
from graphsvc.api.fields import describe_argument, describe_field, describe_resolver
from graphsvc.domain.access import Role
from graphsvc.domain.errors import InvalidInputError
from graphsvc.pipeline.erasure import plan_erasure


@strawberry.type(description="How much a tenant holds.")
class Counts:
    projects: int = describe_field("Projects.")
    sessions: int = describe_field("Root sessions: a fork, resume or subagent counts with its root.")
    turns: int = describe_field("Stored turns.")
    episodes: int = describe_field("Requests, each with its follow-ups.")
    traces: int = describe_field("Runs of the procedures on the map.")
    clusters: int = describe_field("Rows of the map.")
    entities: int = describe_field("Entities.")
    pitfalls: int = describe_field("Mistakes that pre-flight can foresee.")


@strawberry.type(description="The language models, and what the tenant has spent on them today, by UTC.")
class ModelSpending:
    cheap: str | None = describe_field("The model that reads sessions.")
    strong: str | None = describe_field("The model that words candidates and rules.")
    calls: int = describe_field("Requests sent.")
    tokens: int = describe_field("Sent and received; an upper estimate where the model did not say.")
    daily_tokens: int = describe_field("The cap.")
    last_failure: str | None = describe_field("Why a model-free result was last used.")


@strawberry.type(description="How far consolidation is with an import, a rebuild or a new release's analysis.")
class Progress:
    waiting_sessions: int = describe_field("Stored sessions whose current analysis queries do not show yet.")
    analyzed_sessions: int = describe_field("How many of those have been analysed.")


@strawberry.type(description="Who is asking, and what they can see.")
class Status:
    tenant: str = describe_field("The token's tenant.")
    role: Role = describe_field("The token's role.")

    @describe_resolver("How much the tenant holds.")
    async def counts(self, info: Info) -> Counts:
        return Counts(**asdict(await run_in_thread(info.context.tenant.get_counts)))

    @describe_resolver("What consolidation has left to do. Queries answer from the earlier results meanwhile.")
    async def progress(self, info: Info) -> Progress:
        progress = await run_in_thread(info.context.tenant.get_progress)
        return Progress(waiting_sessions=progress.waiting, analyzed_sessions=progress.analyzed)

    @describe_resolver("Null if no language model is configured.")
    async def models(self, info: Info) -> ModelSpending | None:
        consultant = info.context.tenant.llm
        if not (consultant.cheap or consultant.strong):
            return None
        today = await run_in_thread(consultant.get_spending)
        return ModelSpending(
            cheap=consultant.cheap.name if consultant.cheap else None,
            strong=consultant.strong.name if consultant.strong else None,
            calls=today.calls,
            tokens=today.tokens,
            daily_tokens=consultant.daily_token_limit,
            last_failure=today.last_failure,
        )


@strawberry.type
class AdminQueries:
    @describe_resolver("The token's tenant and role, and how much is stored.")
    def status(self, info: Info) -> Status:
        return Status(tenant=info.context.caller.tenant, role=info.context.caller.role)


@strawberry.type(description="What `forget` removed, or would remove.")
class Forgotten:
    sessions: int = describe_field("Forks, resumes and subagents each count.")
    statements: int = describe_field("Notes, drafts, scans, proposed rules, and what models made of the sessions.")
    flagged_skills: list[str] = describe_field("The names of the approved skills that lose evidence.")
    may_linger: bool = describe_field("Neo4j is not the managed one, so its files may still hold the text.")


@strawberry.type(description="Rebuilding and forgetting.")
class AdminMutations:
    @describe_resolver("Derives everything again from the facts, and returns true when that is done. For a reviewer.")
    async def rebuild(self, info: Info) -> bool:
        info.context.caller.require_role(Role.REVIEWER, "rebuild a tenant")
        await run_in_thread(info.context.tenant.rebuild)
        return True

    @describe_resolver("Removes a session with its forks, or a project, for good. Decisions remain. For a reviewer.")
    async def forget(
        self,
        info: Info,
        session: Annotated[str | None, describe_argument("The id of any session of the family.")] = None,
        project: Annotated[str | None, describe_argument("A project's name, instead.")] = None,
        dry_run: Annotated[bool, describe_argument("Only count.")] = False,
    ) -> Forgotten:
        service, tenant = info.context.service, info.context.tenant
        actor = info.context.caller.authorize_reviewer("forget", None)
        if bool(session) == bool(project):
            raise InvalidInputError("Exactly one of `session` and `project` is required.")
        erase = plan_erasure if dry_run else service.maintenance.forget
        erasure = await run_in_thread(erase, tenant, session, project, actor)
        skills = await run_in_thread(tenant.review.list_skills)
        return Forgotten(
            sessions=len(erasure.session_ids),
            statements=len(erasure.statement_ids),
            flagged_skills=[skill.name for skill in skills if skill.id in erasure.record.skill_ids],
            may_linger=service.managed is None,
        )
