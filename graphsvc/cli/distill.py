"""The `distill` command group: lease a job, submit its answer, and show what is waiting."""

import json
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from graphsvc.cli.common import AsJson, ProjectFilter, open_client
from graphsvc.cli.output import format_count, format_single_line, print_json, print_line, print_notice
from graphsvc.domain.display import DISTILLATION_NOTICE, format_distillation_result
from graphsvc.domain.errors import InvalidInputError

if TYPE_CHECKING:
    from graphsvc.client import Client
    from graphsvc.client.distillation import DistillationStatus

commands = typer.Typer()

JobId = Annotated[str, typer.Argument(metavar="JOB_ID", help="As the job's first line shows it.")]

_NO_JOB_MESSAGE = "No job is left. `graphsvc review` shows the proposals."
_EVIDENCE_NOUNS = {"PREFERENCES": "message", "PITFALLS": "pitfall", "SKILL": "cluster"}


class KindName(StrEnum):
    PREFERENCES = "preferences"
    PITFALLS = "pitfalls"
    SKILL = "skill"


KindFilter = Annotated[KindName | None, typer.Option(case_sensitive=False, help="Only jobs of this kind.")]


@commands.callback(invoke_without_command=True)
def answer_jobs(
    context: typer.Context, project: ProjectFilter = None, kind: KindFilter = None, as_json: AsJson = False
) -> None:
    """Have a model write proposals from your logs, and verify them.

    With no subcommand, the configured language model answers every waiting job, within its daily cap."""
    if context.invoked_subcommand:
        if project or kind or as_json:
            raise InvalidInputError(f"Give the options after `{context.invoked_subcommand}`.")
        return
    jobs = []
    with open_client() as client:
        while job := client.answer_distillation_job(project=project, kind=kind.name if kind else None):
            jobs.append(job)
            accepted_count, rejected_count = job["result"]["accepted"], len(job["result"]["rejected"])
            print_notice(f"Job {job['id']} ({job['kind']}): {accepted_count} accepted, {rejected_count} rejected.")
    if as_json:
        print_json(jobs)
    else:
        print_line(_NO_JOB_MESSAGE)


@commands.command("status")
def show_status(project: ProjectFilter = None, as_json: AsJson = False) -> None:
    """Show what is waiting, and its size in tokens."""
    with open_client() as client:
        status = client.get_distillation_status(project=project, cwd=str(Path.cwd()))
    if as_json:
        print_json({"tokens": sum(backlog["tokens"] for backlog in status["waiting"]), **status})
    else:
        print_line("\n".join(_format_status(status)))


@commands.command("next")
def lease_job(
    project: ProjectFilter = None,
    kind: KindFilter = None,
    resume: Annotated[str | None, typer.Option(metavar="JOB_ID", help="Print a leased job again.")] = None,
    as_json: AsJson = False,
) -> None:
    """Lease the next job, and print its prompt."""
    with open_client() as client:
        job = (
            client.resume_distillation_job(resume)
            if resume
            else client.lease_distillation_job(project=project, kind=kind.name if kind else None)
        )
    if as_json:
        # Escaping other scripts than Latin would make the job too large for one tool result.
        print_line(json.dumps(job, ensure_ascii=False))
    else:
        print_line(job["prompt"] if job else _NO_JOB_MESSAGE)


@commands.command("submit")
def submit_answer(
    job_id: JobId,
    file: Annotated[typer.FileBinaryRead, typer.Argument(metavar="FILE", help="The answer as JSON. `-` is stdin.")],
    as_json: AsJson = False,
) -> None:
    """Verify an answer, and store the items that pass as proposals."""
    try:
        answer = file.read().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InvalidInputError(f"The answer must be UTF-8: {error}") from None
    with open_client() as client:
        result = client.submit_distillation(job_id, answer)
    if as_json:
        print_json(result)
    else:
        print_line("\n".join(format_distillation_result(result["accepted"], result["rejected"])))


@commands.command("release")
def release_job(job_id: JobId) -> None:
    """Give up a leased job, so that its evidence is offered again."""
    with open_client() as client:
        client.release_distillation_job(job_id)
    print_line("Released.")


def print_backlog_notice(client: Client, project: str | None) -> None:
    if client.has_distillation_backlog(project=project):
        print_notice(DISTILLATION_NOTICE)


def _format_status(status: DistillationStatus) -> list[str]:
    if not status["waiting"]:
        return ["Nothing is waiting."]
    lines = [
        f"{format_single_line(backlog['project'])}: {backlog['kind']}, "
        f"{format_count(backlog['evidenceCount'], _EVIDENCE_NOUNS[backlog['kind']])}, "
        f"about {backlog['tokens']:,} tokens"
        for backlog in status["waiting"]
    ]
    lines.append(f"In all: about {sum(backlog['tokens'] for backlog in status['waiting']):,} tokens.")
    lines += [
        f"Job {job['id']} ({job['kind']}) is leased until {job['expiresAt'][:16]} UTC." for job in status["leased"]
    ]
    if project := status["currentProject"]:
        return [*lines, f"This directory belongs to the project {format_single_line(project)}."]
    return [*lines, "This directory belongs to no known project."]
