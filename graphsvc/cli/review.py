"""The interactive loop of the `review` command, which asks for a decision on each proposal, rule and candidate."""

import subprocess
from collections.abc import Callable, Sequence
from functools import partial

import typer

from graphsvc.cli.decisions import get_username, send_approval, send_decision
from graphsvc.cli.distill import print_backlog_notice
from graphsvc.cli.editor import edit_files
from graphsvc.cli.output import print_line, print_notice
from graphsvc.cli.rules_formatting import format_rule, is_ineffective
from graphsvc.cli.skills_formatting import format_candidate_details, format_files, format_skill_summary
from graphsvc.client import Client
from graphsvc.client.rules import Rule
from graphsvc.client.skills import DecisionKind, File, Skill
from graphsvc.domain.errors import ConflictError, InvalidInputError, NotFoundError

MAX_CANDIDATES = 1000


def review_all(client: Client, project: str | None) -> None:
    """Prompt for a decision on each pending item. An item that the service rejects does not end the review."""
    reviews = _list_reviews(client, project)
    for number, review in enumerate(reviews, 1):
        print_line(f"\n--- {number} of {len(reviews)} ---")
        try:
            review()
        except (ConflictError, NotFoundError, InvalidInputError) as error:
            print_notice(str(error))
    print_line("\nThat was the last card." if reviews else "Nothing waits for review.")
    print_backlog_notice(client, project)


def _list_reviews(client: Client, project: str | None) -> list[Callable[[], None]]:
    """Return a callback for each pending item.

    Proposals for active skills come first, so that a long queue does not hide them. Rules come before candidates,
    because they take little time to review.
    """
    candidates = client.candidates(project=project, first=MAX_CANDIDATES)
    skills = client.proposals(project=project)
    rules = client.rules(project=project, status="QUARANTINED")
    rules += filter(is_ineffective, client.rules(project=project, status="ACTIVE"))
    candidate_ids_by_skill = {candidate["recompiles"]: candidate["id"] for candidate in candidates}
    skill_ids = {skill["id"] for skill in skills}
    return [
        *(partial(_review_proposal, client, skill, candidate_ids_by_skill.get(skill["id"])) for skill in skills),
        *(partial(_review_rule, client, rule) for rule in rules),
        *(
            partial(_review_candidate, client, candidate["id"])
            for candidate in candidates
            if candidate["recompiles"] not in skill_ids
        ),
    ]


def _review_rule(client: Client, rule: Rule) -> None:
    print_line(f"{'Advice' if rule['provenance'] == 'ADVICE' else 'Rule'}: {format_rule(rule)}")
    choice = _prompt_for_action("approve", "edit", "reject")
    if choice == "reject":
        client.remove_rule(rule["id"], reason=_prompt_for_reason(), by=get_username(), revision=rule["revision"])
    elif choice != "skip":
        text = str(typer.prompt("In your words")) if choice == "edit" else rule["text"]
        approved = client.validate_rule(
            rule["id"], text=text, reason=_prompt_for_reason(), by=get_username(), revision=rule["revision"]
        )
        print_line(format_rule(approved))


def _review_proposal(client: Client, skill: Skill, candidate_id: str | None) -> None:
    """Review the proposal to retire `skill`, or to replace it with the recompiled candidate `candidate_id`."""
    print_line(format_skill_summary(skill))
    proposes_retirement = skill["proposal"] and skill["proposal"]["retire"]
    if candidate_id and not proposes_retirement:
        _review_candidate(client, candidate_id)
        return
    while (choice := _prompt_for_action("retire", "keep", "view")) == "view":
        print_line(format_files(skill["version"]["files"] if skill["version"] else ()))
    if choice != "skip":
        decision: DecisionKind = "retire" if choice == "retire" else "keep"
        send_decision(client, decision, skill["id"], _prompt_for_reason(), skill["revision"])


def _review_candidate(client: Client, candidate_id: str) -> None:
    _CandidateReview(client, candidate_id).run()


class _CandidateReview:
    """The prompt loop for one candidate. Each action returns True if it made a decision, which ends the loop."""

    def __init__(self, client: Client, candidate_id: str) -> None:
        self._client = client
        self._candidate = client.candidate(candidate_id)
        self._files = self._candidate["files"]
        self._viewed_files: list[File] = []

    def run(self) -> None:
        print_line(format_candidate_details(self._candidate))
        actions = {"view": self._show_files, "edit": self._edit_files, "approve": self._approve, "reject": self._reject}
        if len(self._candidate["forms"]) > 1:
            actions["form"] = self._pick_form
        while True:
            print_line(f"\nForm: {self._candidate['form'].lower()}{', edited' if self._is_edited else ''}.")
            choice = _prompt_for_action(*actions)
            try:
                if choice == "skip" or actions[choice]():
                    return
            except (InvalidInputError, OSError, ValueError, subprocess.CalledProcessError) as error:
                print_notice(f"Error: {error}")

    @property
    def _is_edited(self) -> bool:
        return self._files != self._candidate["files"]

    def _show_files(self) -> bool:
        print_line(format_files(self._files))
        self._viewed_files = self._files
        return False

    def _pick_form(self) -> bool:
        form = _prompt_for_choice([name.lower() for name in self._candidate["forms"]]).upper()
        if not self._is_edited or typer.confirm("Drop your edits?"):
            previous, self._candidate = self._candidate, self._client.candidate(self._candidate["id"], form=form)
            self._files = self._candidate["files"]
            if self._candidate["revision"] != previous["revision"]:
                print_line(
                    f"The candidate has changed since it was shown.\n{format_candidate_details(self._candidate)}"
                )
                self._viewed_files = []
        return False

    def _edit_files(self) -> bool:
        self._files = edit_files(self._files)
        return False

    def _approve(self) -> bool:
        """Approve the current files. Show them first, unless exactly this content was already shown."""
        if self._viewed_files != self._files:
            self._show_files()
            if not typer.confirm("Approve these files?"):
                return False
        send_approval(self._client, self._candidate, _prompt_for_reason(), self._files if self._is_edited else None)
        return True

    def _reject(self) -> bool:
        """Reject only if the user gives a reason, so that one keystroke is not enough."""
        reason = typer.prompt("Why? (nothing goes back)", default="", show_default=False).strip()
        if reason:
            send_decision(self._client, "reject", self._candidate["id"], reason, self._candidate["revision"])
        return bool(reason)


def _prompt_for_action(*actions: str) -> str:
    """Return one of `actions`, or "skip". The choice "quit" exits the command."""
    choice = _prompt_for_choice([*actions, "skip", "quit"])
    if choice == "quit":
        raise typer.Exit
    return choice


def _prompt_for_choice(choices: Sequence[str]) -> str:
    """Prompt until the answer is a prefix of one of `choices`, and return the first such choice."""
    prompt = ", ".join(f"[{choice[0]}]{choice[1:]}" for choice in choices)
    while True:
        answer = typer.prompt(prompt).strip().lower()
        if matches := [choice for choice in choices if answer and choice.startswith(answer)]:
            return matches[0]


def _prompt_for_reason() -> str:
    return str(typer.prompt("Why? (optional)", default="", show_default=False))
