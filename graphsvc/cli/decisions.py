"""Authorizes and sends review decisions, such as approving a skill or erasing a session.

An agent can run this CLI too, and would get the owner's stored token. A decision therefore needs either an
interactive terminal or an explicit GRAPHSVC_TOKEN.
"""

import os
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from graphsvc.cli.common import load_settings, open_client
from graphsvc.cli.output import format_single_line, print_line
from graphsvc.domain.errors import ForbiddenError

if TYPE_CHECKING:
    from graphsvc.client import Client
    from graphsvc.client.skills import CandidateDetails, DecisionKind, File

Reason = Annotated[str | None, typer.Option(metavar="TEXT", help="Kept with the decision.")]
Revision = Annotated[
    str | None, typer.Option("--revision", metavar="REVISION", help="As you read it. Fails if it has changed since.")
]

# An allowlist, so that a mutation that is added later counts as a decision.
_NON_DECISION_MUTATIONS = {
    "consolidate",
    "createToken",
    "extract",
    "induceRule",
    "induceRuleFromRun",
    "linkEntities",
    "mergeProjects",
    "promoteNotes",
    "rebuild",
    "recordNote",
    "recordSession",
    "recordSkillOutcome",
    "stateDependency",
}

_RESULT_MESSAGES = {
    "reject": "Rejected {}. It will not be offered again.",
    "retire": "Retired {}. `graphsvc skills install` removes it from the agents' directories.",
    "restore": "Restored {}. `graphsvc skills install` puts it back.",
    "reopen": "Restored {}. It returns to the queue if its runs still recur.",
    "keep": "Kept {} as it is.",
}


def is_interactive() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


def get_username() -> str | None:
    """Return the login name that is stored with a decision."""
    return os.environ.get("USER")


def may_decide() -> bool:
    return bool(load_settings().token) or is_interactive()


def open_decision_client() -> Client:
    """Like `open_client`, but raise `ForbiddenError` without a terminal or an explicit token."""
    if not may_decide():
        raise ForbiddenError(
            "A person decides this. Run it at a terminal, or set GRAPHSVC_TOKEN to a reviewer's token."
        )
    return open_client()


def confirm_if_interactive(question: str) -> None:
    """At a terminal, ask `question` and abort the command unless the answer is yes."""
    if is_interactive():
        typer.confirm(question, abort=True)


def contains_decision(document: str) -> bool:
    """Return whether the GraphQL `document` may make a decision. A mutation that cannot be parsed counts as one."""
    if "mutation" not in document:
        return False
    from graphql import FieldNode, GraphQLSyntaxError, OperationDefinitionNode, OperationType, parse

    try:
        definitions = parse(document).definitions
    except GraphQLSyntaxError:
        return True
    return any(
        not (isinstance(selection, FieldNode) and selection.name.value in _NON_DECISION_MUTATIONS)
        for operation in definitions
        if isinstance(operation, OperationDefinitionNode) and operation.operation is OperationType.MUTATION
        for selection in operation.selection_set.selections
    )


def send_approval(
    client: Client, candidate: CandidateDetails, reason: str | None, edited_files: list[File] | None = None
) -> None:
    """Approve `candidate`, and print the result.

    The hash is computed here from the displayed files, so the service cannot approve content that was not shown.
    """
    from graphsvc.local.skills.bundles import compute_bundle_hash

    skill = client.approve(
        candidate["id"],
        compute_bundle_hash(candidate["files"]),
        form=candidate["form"],
        edited=edited_files,
        reason=reason,
        by=get_username(),
        revision=candidate["revision"],
    )
    name = format_single_line(skill["name"])
    if candidate["form"] == "TASK":
        print_line(f"Approved {name}. `graphsvc run {name}` runs it.")
    else:
        print_line(f"Approved {name}. `graphsvc skills install` installs it.")


def send_decision(
    client: Client, decision: DecisionKind, identifier: str, reason: str | None, revision: str | None
) -> None:
    """Apply `decision` to the candidate or skill `identifier`, and print the result."""
    skill = client.rule(decision, identifier, reason=reason, by=get_username(), revision=revision)
    # Rejecting a recompiled version leaves the approved version active.
    result = {("reject", "ACTIVE"): "keep", ("restore", "REOPENED"): "reopen"}.get(
        (decision, skill["status"]), decision
    )
    print_line(_RESULT_MESSAGES[result].format(format_single_line(skill["name"])))
