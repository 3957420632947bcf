"""Has a configured language model answer a distillation job."""

from msgspec import Struct

from graphsvc.distillation.models import Job, JobKind, Verification
from graphsvc.distillation.prompts import render_correction_prompt
from graphsvc.distillation.service import DistillationService
from graphsvc.domain.errors import BadReplyError, InvalidInputError, ModelFailedError, NoModelError, TooLargeError
from graphsvc.llm.gateway import LlmGateway
from graphsvc.llm.questions import strip_code_fence

MAX_ANSWER_TOKENS = 8000
_INSTRUCTIONS = "Answer the job. Reply with the JSON object alone."


class AnsweredJob(Struct, frozen=True):
    job: Job
    verification: Verification
    """The count covers the answer and its correction. `rejected` is that of the last answer that was valid JSON."""


def answer_next_job(
    service: DistillationService, llm: LlmGateway, project: str | None, kind: JobKind | None, actor: str
) -> AnsweredJob | None:
    """Lease a job and submit the model's answer, then at most one correction. Return None if no job is left.

    A job whose items are all rejected stays leased, so that the next call takes another."""
    model = llm.strong or llm.cheap
    if not model:
        raise NoModelError(
            "No language model is configured (GRAPHSVC_STRONG_MODEL). Your own agent can answer the jobs instead: "
            "run `graphsvc connect`, then start its graphsvc-distill skill."
        )
    if not (leased := service.lease_job(project, kind)):
        return None
    job, author = leased.job, f"{model.name} for {actor}"

    def request_answer(prompt: str) -> str:
        return strip_code_fence(llm.request_text(model, _INSTRUCTIONS, prompt, MAX_ANSWER_TOKENS))

    def submit_answer(answer: str) -> Verification:
        try:
            return service.submit_answer(job.id, answer, author)
        except (InvalidInputError, TooLargeError) as error:
            return Verification(0, (), error=str(error))

    first = Verification(0, ())
    try:
        first = submit_answer(answer := request_answer(leased.prompt))
        if not first.needs_correction:
            return AnsweredJob(job, first)
        second = submit_answer(request_answer(render_correction_prompt(leased.prompt, answer, first)))
    except ModelFailedError:
        service.release_job(job.id)
        if not first.accepted_count:
            raise
        return AnsweredJob(job, first)
    if first.error and second.error:
        service.release_job(job.id)
        raise BadReplyError(f"{model.name} gave no usable answer to job {job.id} in two attempts. {second.error}")
    rejected = first.rejected if second.error else second.rejected
    return AnsweredJob(job, Verification(first.accepted_count + second.accepted_count, rejected))
