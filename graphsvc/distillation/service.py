"""The use cases of distillation: leasing a job, verifying its answer, and reporting what is waiting."""

import secrets
import time
from collections.abc import Collection, Sequence

from graphsvc.distillation.answers import parse_answer
from graphsvc.distillation.handler import JobHandler
from graphsvc.distillation.models import (
    LEASE_SECONDS,
    Backlog,
    EvidenceReceipt,
    Job,
    JobKind,
    LeasedJob,
    Verification,
)
from graphsvc.distillation.repository import JobRepository
from graphsvc.domain.errors import ConflictError, NotFoundError
from graphsvc.domain.statements import Statement
from graphsvc.storage.conditional_writes import ConditionalWriter, StatementReader
from graphsvc.storage.database import Database

JOB_ID_BYTES = 5


class DistillationService:
    """The kinds of `handlers` take turns, so a user who stops early has the most valuable jobs of each.

    `writer` updates the derived nodes when it stores a statement."""

    def __init__(
        self, database: Database, tenant: str, writer: ConditionalWriter, handlers: Sequence[JobHandler]
    ) -> None:
        self._repository = JobRepository(database, tenant)
        self._writer = writer
        self._handlers = {handler.kind: handler for handler in handlers}

    def measure_backlog(self, project: str | None) -> list[Backlog]:
        return [backlog for handler in self._handlers.values() for backlog in handler.measure_backlog(project)]

    def has_backlog(self, project: str | None) -> bool:
        return any(handler.select_evidence(project, ()) for handler in self._handlers.values())

    def list_leased_jobs(self) -> list[Job]:
        return self._repository.list_leased_jobs()

    def lease_job(self, project: str | None, kind: JobKind | None) -> LeasedJob | None:
        """Return the next job, or None if all evidence is answered or leased."""

        def build_job(leased_ids: Collection[str]) -> Job | None:
            lease_times = self._repository.get_last_lease_times()
            for handler in sorted(self._handlers.values(), key=lambda handler: lease_times.get(handler.kind, 0)):
                if kind in (None, handler.kind) and (evidence_ids := handler.select_evidence(project, leased_ids)):
                    return Job(secrets.token_hex(JOB_ID_BYTES), handler.kind, tuple(evidence_ids))
            return None

        job = self._repository.lease_job(build_job)
        return self._render_job(job) if job else None

    def resume_job(self, job_id: str) -> LeasedJob:
        """Return a leased job again, and renew its lease."""
        job = self._get_job(job_id)
        if job.leased_until is None:
            raise ConflictError(f"Job {job.id} is answered, or its lease has expired. Request the next job.")
        return self._render_job(self._repository.set_lease(job, LEASE_SECONDS))

    def release_job(self, job_id: str) -> None:
        """End the lease without an answer, so that the evidence is offered again."""
        self._repository.set_lease(self._get_job(job_id), 0)

    def submit_answer(self, job_id: str, answer: str, actor: str) -> Verification:
        """Store the items of the JSON text `answer` that pass. Corrections can follow, even after the lease ends.

        The job is finished unless every item was rejected."""
        job, items = self._get_job(job_id), parse_answer(answer)
        handler = self._handlers[job.kind]

        def build_statements(_: StatementReader) -> tuple[list[Statement], Verification]:
            # The job is read again under the tenant's lock, since a concurrent `forget` deletes it.
            verification = handler.verify_answer(self._get_job(job_id), items, actor, time.time())
            receipts = map(EvidenceReceipt, job.evidence_ids if verification.finishes_job else ())
            return [*verification.statements, *receipts], verification

        verification = self._writer.write_statements(build_statements)
        if verification.finishes_job:
            handler.finish_job(job)
            self._repository.set_lease(job, 0)
        return verification

    def _render_job(self, job: Job) -> LeasedJob:
        return LeasedJob(job, self._handlers[job.kind].render_prompt(job))

    def _get_job(self, job_id: str) -> Job:
        if job := self._repository.find_job(job_id):
            return job
        raise NotFoundError(
            f"No distillation job has the id {job_id[:50]!r}, or `forget` has cancelled it. Discard its answer. "
            "`graphsvc distill next` leases a new job."
        )
