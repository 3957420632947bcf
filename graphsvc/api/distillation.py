"""GraphQL types, queries and mutations for distillation jobs. An agent may answer jobs, since answers only propose."""

from datetime import UTC, datetime
from typing import Annotated

import strawberry

from graphsvc.api.context import Info, run_in_thread
from graphsvc.api.fields import describe_argument, describe_field, describe_resolver
from graphsvc.distillation.models import JobKind, LeasedJob, Verification, estimate_tokens
from graphsvc.domain.access import Role
from graphsvc.domain.errors import NotFoundError
from graphsvc.pipeline.llm.distillation import answer_next_job

strawberry.enum(JobKind, name="DistillationKind", description="What a distillation job asks a model to write.")

ProjectFilter = Annotated[str | None, describe_argument("Only the evidence of this project.")]
KindFilter = Annotated[JobKind | None, describe_argument("Only a job of this kind.")]
JobId = Annotated[strawberry.ID, describe_argument("The job's id.")]


@strawberry.type(description="A leased packet of evidence, with instructions for a model.")
class DistillationJob:
    id: strawberry.ID = describe_field("For `submitDistillation`.")
    kind: JobKind = describe_field("What it asks for.")
    prompt: str = describe_field("The instructions, the answer's JSON Schema and the evidence.")
    tokens: int = describe_field("An estimate of the prompt's size.")

    @classmethod
    def from_model(cls, leased: LeasedJob) -> "DistillationJob":
        tokens = estimate_tokens(len(leased.prompt.encode()))
        return cls(id=strawberry.ID(leased.job.id), kind=leased.job.kind, prompt=leased.prompt, tokens=tokens)


@strawberry.type(description="The evidence of one kind and project that no answered job has covered.")
class DistillationBacklog:
    kind: JobKind = describe_field("The kind of job that will offer it.")
    project: str = describe_field("The project's name.")
    evidence_count: int = describe_field("Messages, pitfalls or clusters, including those of leased jobs.")
    tokens: int = describe_field("An estimate of the total size of their jobs.")


@strawberry.type(description="A job that someone is working on.")
class DistillationLease:
    id: strawberry.ID = describe_field("The job's id.")
    kind: JobKind = describe_field("What it asks for.")
    expires_at: datetime = describe_field("When its evidence is offered again, unless it is answered.")


@strawberry.type(description="What waits for distillation.")
class DistillationStatus:
    waiting: list[DistillationBacklog] = describe_field("One entry for each kind and project.")
    leased: list[DistillationLease] = describe_field("In all projects.")
    current_project: str | None = describe_field("The project of `cwd`, if sessions of it are stored.")


@strawberry.type(description="An item of an answer that failed verification. None of it is stored.")
class RejectedItem:
    index: int = describe_field("Its index in `items`, from 0.")
    reason: str = describe_field("What is wrong, and how to correct it.")


@strawberry.type(description="The result of verifying an answer.")
class DistillationResult:
    accepted: int = describe_field("The number of items that were stored.")
    rejected: list[RejectedItem] = describe_field("They can be corrected and submitted under the same job id.")

    @classmethod
    def from_model(cls, verification: Verification) -> "DistillationResult":
        rejected = [RejectedItem(index=item.index, reason=item.reason) for item in verification.rejected]
        return cls(accepted=verification.accepted_count, rejected=rejected)


@strawberry.type(description="A job that a configured model answered.")
class AnsweredDistillationJob:
    id: strawberry.ID = describe_field("The job's id.")
    kind: JobKind = describe_field("What it asked for.")
    result: DistillationResult = describe_field("After at most one correction by the model.")


@strawberry.type
class DistillationQueries:
    @describe_resolver("What waits for distillation, and its size.")
    async def distillation_status(
        self,
        info: Info,
        project: ProjectFilter = None,
        cwd: Annotated[str | None, describe_argument("A working directory, for `currentProject`.")] = None,
    ) -> DistillationStatus:
        tenant = info.context.tenant
        backlogs = await run_in_thread(tenant.distillation.measure_backlog, await _resolve_project(info, project))
        jobs = await run_in_thread(tenant.distillation.list_leased_jobs)
        project_index = tenant.snapshot.project_index
        cwd_project = project_index.find_project(None, cwd)
        return DistillationStatus(
            waiting=[
                DistillationBacklog(
                    kind=backlog.kind,
                    project=backlog.project,
                    evidence_count=backlog.evidence_count,
                    tokens=backlog.token_count,
                )
                for backlog in backlogs
            ],
            leased=[
                DistillationLease(
                    id=strawberry.ID(job.id),
                    kind=job.kind,
                    expires_at=datetime.fromtimestamp(job.leased_until or 0, UTC),
                )
                for job in jobs
            ],
            current_project=next((known.name for known in project_index.projects if known.name == cwd_project), None),
        )

    @describe_resolver("Whether anything waits for distillation. It is cheaper than `distillationStatus`.")
    async def has_distillation_backlog(self, info: Info, project: ProjectFilter = None) -> bool:
        tenant = info.context.tenant
        return await run_in_thread(tenant.distillation.has_backlog, tenant.resolve_project_name(project))


@strawberry.type
class DistillationMutations:
    @describe_resolver("Leases the next job for 30 minutes. Null if none is left.")
    async def lease_distillation_job(
        self,
        info: Info,
        project: ProjectFilter = None,
        kind: KindFilter = None,
    ) -> DistillationJob | None:
        lease_job = info.context.tenant.distillation.lease_job
        leased = await run_in_thread(lease_job, await _resolve_project(info, project), kind)
        return DistillationJob.from_model(leased) if leased else None

    @describe_resolver("Returns a leased job again, and renews its lease.")
    async def resume_distillation_job(self, info: Info, id: JobId) -> DistillationJob:
        return DistillationJob.from_model(await run_in_thread(info.context.tenant.distillation.resume_job, id))

    @describe_resolver("Ends a job's lease without an answer, so that its evidence is offered again.")
    async def release_distillation_job(self, info: Info, id: JobId) -> bool:
        await run_in_thread(info.context.tenant.distillation.release_job, id)
        return True

    @describe_resolver("Verifies an answer, and stores the items that pass as proposals for review.")
    async def submit_distillation(
        self,
        info: Info,
        id: JobId,
        answer: Annotated[str, describe_argument("JSON text that matches the schema in the job's prompt.")],
        by: Annotated[str | None, describe_argument("Who or what wrote it, kept beside the token's id.")] = None,
    ) -> DistillationResult:
        actor = info.context.caller.format_actor(by)
        verification = await run_in_thread(info.context.tenant.distillation.submit_answer, id, answer, actor)
        return DistillationResult.from_model(verification)

    @describe_resolver("Has the configured model answer the next job. Null if none is left. For a reviewer.")
    async def answer_distillation_job(
        self, info: Info, project: ProjectFilter = None, kind: KindFilter = None
    ) -> AnsweredDistillationJob | None:
        caller, tenant = info.context.caller, info.context.tenant
        caller.require_role(Role.REVIEWER, "spend a model's tokens on distillation")
        project, actor = await _resolve_project(info, project), caller.format_actor(None)
        answered = await run_in_thread(answer_next_job, tenant.distillation, tenant.llm, project, kind, actor)
        if not answered:
            return None
        result = DistillationResult.from_model(answered.verification)
        return AnsweredDistillationJob(id=strawberry.ID(answered.job.id), kind=answered.job.kind, result=result)


async def _resolve_project(info: Info, project: str | None) -> str | None:
    """An unknown name is an error, since an empty result would read as "nothing is left"."""
    tenant = info.context.tenant
    if project and not await run_in_thread(tenant.is_known_project, project):
        raise NotFoundError(f"There is no project named {project!r}. `graphsvc project list` shows them.")
    return tenant.resolve_project_name(project)
