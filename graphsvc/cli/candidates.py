"""The `candidates`, `review`, `approve` and `reject` commands, which turn candidates into skills."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from graphsvc.cli.common import AsJson, ProjectFilter, RowLimit, open_client, require_known_project
from graphsvc.cli.decisions import (
    Reason,
    Revision,
    confirm_if_interactive,
    open_decision_client,
    send_approval,
    send_decision,
)
from graphsvc.cli.distill import print_backlog_notice
from graphsvc.cli.output import print_json, print_line
from graphsvc.cli.skills_formatting import format_candidate_details, format_candidate_summary, format_files
from graphsvc.domain.errors import InvalidInputError

if TYPE_CHECKING:
    from graphsvc.client.skills import CandidateDetails

commands = typer.Typer()


class Form(StrEnum):
    INSTRUCTIONS = "instructions"
    SCRIPT = "script"
    TASK = "task"


FormOption = Annotated[Form | None, typer.Option(case_sensitive=False, help="Default: the recommended one.")]
CandidateId = Annotated[str, typer.Argument(metavar="ID", help="As `graphsvc candidates` shows it.")]


@commands.command()
def candidates(
    candidate_id: Annotated[str | None, typer.Argument(metavar="[ID]", help="Show this one, with its files.")] = None,
    project: ProjectFilter = None,
    form: FormOption = None,
    limit: RowLimit = 20,
    as_json: AsJson = False,
) -> None:
    """List the skills that wait for review, best first, or show one."""
    if candidate_id:
        _show_candidate(candidate_id, form, as_json)
        return
    with open_client() as client:
        require_known_project(client, project)
        queue = client.candidates(project=project, first=limit)
        if not as_json:
            print_backlog_notice(client, project)
    if as_json:
        print_json(queue)
    else:
        print_line("\n\n".join(map(format_candidate_summary, queue)) or "Nothing waits for review.")


@commands.command()
def review(
    project: ProjectFilter = None,
    batch: Annotated[bool, typer.Option("--batch", help="Print them all, then decide by number.")] = False,
) -> None:
    """Decide on proposed preferences, advice and skills."""
    from graphsvc.cli.batch_review import review_batch
    from graphsvc.cli.review import review_all

    with open_decision_client() as client:
        require_known_project(client, project)
        (review_batch if batch else review_all)(client, project)


@commands.command()
def approve(
    candidate_id: CandidateId,
    form: FormOption = None,
    reviewed_hash: Annotated[
        str | None, typer.Option("--hash", metavar="HASH", help="Of the files that you read; they are not shown again.")
    ] = None,
    reason: Reason = None,
    revision: Revision = None,
) -> None:
    """Show a candidate's files, and make them a skill."""
    with open_decision_client() as client:
        candidate = client.candidate(candidate_id, form=form and form.name)
        if reviewed_hash is None:
            _print_candidate_with_files(candidate)
            confirm_if_interactive(f"Approve these files as {candidate['form'].lower()}?")
        elif reviewed_hash != candidate["hash"]:
            raise InvalidInputError(
                f"--hash {reviewed_hash} does not match the candidate's files as {candidate['form'].lower()}. "
                "Read them again."
            )
        candidate["revision"] = revision or candidate["revision"]
        send_approval(client, candidate, reason)


@commands.command()
def reject(candidate_id: CandidateId, reason: Reason = None, revision: Revision = None) -> None:
    """Reject a candidate. `graphsvc skills restore` undoes that."""
    with open_decision_client() as client:
        send_decision(client, "reject", candidate_id, reason, revision)


def _show_candidate(candidate_id: str, form: Form | None, as_json: bool) -> None:
    with open_client() as client:
        candidate = client.candidate(candidate_id, form=form and form.name)
    if as_json:
        print_json(candidate)
    else:
        _print_candidate_with_files(candidate)
        print_line(f"Hash as {candidate['form'].lower()}: {candidate['hash']}")


def _print_candidate_with_files(candidate: CandidateDetails) -> None:
    print_line(f"{format_candidate_details(candidate)}\n\n{format_files(candidate['files'])}\n")
