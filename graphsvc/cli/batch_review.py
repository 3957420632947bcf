"""`review --batch`: prints every new proposal in full, then takes the decisions on all of them at once."""

import re
from collections.abc import Callable, Collection
from functools import partial
from typing import NamedTuple

import typer

from graphsvc.cli.decisions import get_username, send_approval, send_decision
from graphsvc.cli.output import print_line, print_notice
from graphsvc.cli.review import MAX_CANDIDATES
from graphsvc.cli.rules_formatting import format_rule
from graphsvc.cli.skills_formatting import format_candidate_details, format_files
from graphsvc.client import Client
from graphsvc.client.rules import Rule
from graphsvc.client.skills import CandidateDetails
from graphsvc.domain.errors import ConflictError, InvalidInputError, NotFoundError

_NUMBER_RANGE = re.compile(r"(\d{1,6})(?:-(\d{1,6}))?")


class _Proposal(NamedTuple):
    """`approve` and `reject` take the reason, and apply to the revision that `text` shows."""

    text: str
    approve: Callable[[str], object]
    reject: Callable[[str], object]


def review_batch(client: Client, project: str | None) -> None:
    candidates = client.candidates(project=project, first=MAX_CANDIDATES)
    proposals = [
        *(_build_rule_proposal(client, rule) for rule in client.rules(project=project, status="QUARANTINED")),
        *(_build_skill_proposal(client, client.candidate(item["id"])) for item in candidates),
    ]
    if not proposals:
        print_line("Nothing waits for review.")
        return
    for number, proposal in enumerate(proposals, 1):
        print_line(f"--- {number} of {len(proposals)} ---\n{proposal.text}\n")
    numbers = set(range(1, len(proposals) + 1))
    approved = _prompt_for_numbers("Approve", numbers)
    rejected = _prompt_for_numbers("Reject", numbers - approved)
    reason = str(typer.prompt("Why? (optional)", default="", show_default=False)) if approved | rejected else ""
    for number in sorted(approved | rejected):
        proposal = proposals[number - 1]
        try:
            (proposal.approve if number in approved else proposal.reject)(reason)
        except (ConflictError, InvalidInputError, NotFoundError) as error:
            print_notice(f"{number}: {error}")
        else:
            print_line(f"{number}: {'approved' if number in approved else 'rejected'}.")


def parse_numbers(text: str, allowed: Collection[int]) -> set[int]:
    """Parse numbers and ranges, such as `1 3-5`. `all` means every one of `allowed`."""
    if text.strip().lower() == "all":
        return set(allowed)
    numbers: set[int] = set()
    for word in text.replace(",", " ").split():
        match = _NUMBER_RANGE.fullmatch(word)
        selected = range(int(match[1]), int(match[2] or match[1]) + 1) if match else ()
        if not selected or not all(number in allowed for number in selected):
            raise typer.BadParameter(f"{word!r} is not the number, or a range, of undecided proposals.")
        numbers.update(selected)
    return numbers


def _prompt_for_numbers(verb: str, allowed: Collection[int]) -> set[int]:
    prompt = f"{verb} which? (such as 1 3-5, or all; nothing for none)"
    parse = partial(parse_numbers, allowed=allowed)
    return set(typer.prompt(prompt, default="", show_default=False, value_proc=parse)) if allowed else set()


def _build_rule_proposal(client: Client, rule: Rule) -> _Proposal:
    rule_id, revision = rule["id"], rule["revision"]
    return _Proposal(
        format_rule(rule),
        lambda reason: client.validate_rule(rule_id, reason=reason, by=get_username(), revision=revision),
        lambda reason: client.remove_rule(rule_id, reason=reason, by=get_username(), revision=revision),
    )


def _build_skill_proposal(client: Client, candidate: CandidateDetails) -> _Proposal:
    return _Proposal(
        f"{format_candidate_details(candidate)}\n\n{format_files(candidate['files'])}",
        lambda reason: send_approval(client, candidate, reason, None),
        lambda reason: send_decision(client, "reject", candidate["id"], reason, candidate["revision"]),
    )
