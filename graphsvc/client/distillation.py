"""Client operations on distillation jobs, which a model answers and the service verifies."""

from typing import TypedDict

from graphsvc.client.connection import Connection, Document


class DistillationJob(TypedDict):
    id: str
    kind: str
    prompt: str
    tokens: int


class DistillationBacklog(TypedDict):
    kind: str
    project: str
    evidenceCount: int
    tokens: int


class DistillationLease(TypedDict):
    id: str
    kind: str
    expiresAt: str


class DistillationStatus(TypedDict):
    waiting: list[DistillationBacklog]
    leased: list[DistillationLease]
    currentProject: str | None


class RejectedItem(TypedDict):
    index: int
    reason: str


class DistillationResult(TypedDict):
    accepted: int
    rejected: list[RejectedItem]


class AnsweredDistillationJob(TypedDict):
    id: str
    kind: str
    result: DistillationResult


DISTILLATION_STATUS = Document[DistillationStatus]("""
query($project: String, $cwd: String) {
  distillationStatus(project: $project, cwd: $cwd) {
    waiting { kind project evidenceCount tokens } leased { id kind expiresAt } currentProject
  }
}""")

HAS_DISTILLATION_BACKLOG = Document[bool]("query($project: String) { hasDistillationBacklog(project: $project) }")

LEASE_DISTILLATION_JOB = Document[DistillationJob | None]("""
mutation($project: String, $kind: DistillationKind) {
  leaseDistillationJob(project: $project, kind: $kind) { id kind prompt tokens }
}""")

RESUME_DISTILLATION_JOB = Document[DistillationJob](
    "mutation($id: ID!) { resumeDistillationJob(id: $id) { id kind prompt tokens } }"
)

RELEASE_DISTILLATION_JOB = Document[bool]("mutation($id: ID!) { releaseDistillationJob(id: $id) }")

SUBMIT_DISTILLATION = Document[DistillationResult]("""
mutation($id: ID!, $answer: String!, $by: String) {
  submitDistillation(id: $id, answer: $answer, by: $by) { accepted rejected { index reason } }
}""")

ANSWER_DISTILLATION_JOB = Document[AnsweredDistillationJob | None]("""
mutation($project: String, $kind: DistillationKind) {
  answerDistillationJob(project: $project, kind: $kind) { id kind result { accepted rejected { index reason } } }
}""")


class DistillationOperations(Connection):
    def get_distillation_status(self, *, project: str | None = None, cwd: str | None = None) -> DistillationStatus:
        """Return what waits for distillation. `cwd` only determines `currentProject`."""
        return self._query_field(DISTILLATION_STATUS, project=project, cwd=cwd)

    def has_distillation_backlog(self, *, project: str | None = None) -> bool:
        return self._query_field(HAS_DISTILLATION_BACKLOG, project=project)

    def lease_distillation_job(self, *, project: str | None = None, kind: str | None = None) -> DistillationJob | None:
        """Lease the next job, or return None if none is left. `kind` is `PREFERENCES`, `PITFALLS` or `SKILL`."""
        return self._query_field(LEASE_DISTILLATION_JOB, project=project, kind=kind)

    def resume_distillation_job(self, job_id: str) -> DistillationJob:
        """Return a leased job again, and renew its lease."""
        return self._query_field(RESUME_DISTILLATION_JOB, id=job_id)

    def release_distillation_job(self, job_id: str) -> None:
        """End a lease without an answer, so that the job's evidence is offered again."""
        self._query_field(RELEASE_DISTILLATION_JOB, id=job_id)

    def submit_distillation(self, job_id: str, answer: str, *, by: str | None = None) -> DistillationResult:
        """Have the service verify the JSON text `answer`, and store the items that pass as proposals."""
        return self._query_field(SUBMIT_DISTILLATION, id=job_id, answer=answer, by=by)

    def answer_distillation_job(
        self, *, project: str | None = None, kind: str | None = None
    ) -> AnsweredDistillationJob | None:
        """Have the service's language model answer the next job, or return None if none is left."""
        return self._query_field(ANSWER_DISTILLATION_JOB, project=project, kind=kind)
