"""The `rules` command group: list, define, search, review and export rules."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from graphsvc.cli.common import AsJson, ProjectFilter, load_settings, open_client, require_known_project
from graphsvc.cli.decisions import (
    Reason,
    Revision,
    confirm_if_interactive,
    get_username,
    is_interactive,
    open_decision_client,
)
from graphsvc.cli.output import print_json, print_line, print_notice
from graphsvc.cli.rules_formatting import format_rule
from graphsvc.domain.errors import InvalidInputError

if TYPE_CHECKING:
    from graphsvc.client.rules import Rule

commands = typer.Typer(help="List the team's rules, or work on them.", invoke_without_command=True)

RuleId = Annotated[str, typer.Argument(metavar="ID", help="As `graphsvc rules` shows it.")]
Tags = Annotated[list[str] | None, typer.Option("--tag", metavar="WORD", help="May be repeated.")]


@commands.callback()
def list_rules(
    context: typer.Context,
    project: ProjectFilter = None,
    waiting: Annotated[bool, typer.Option("--waiting", help="Only corrections and other quarantined rules.")] = False,
    removed: Annotated[bool, typer.Option("--removed", help="Only removed and rejected rules.")] = False,
    as_json: AsJson = False,
) -> None:
    if context.invoked_subcommand is None:
        with open_client() as client:
            require_known_project(client, project)
            rules = client.rules(project=project, status="REMOVED" if removed else "QUARANTINED" if waiting else None)
        _print_rules(rules, as_json, 'There are none. `graphsvc rules add "Run lint before push"` adds one.')


@commands.command()
def add(
    text: Annotated[str, typer.Argument(help="`never run X` and `X before Y` are also checked.")],
    project: ProjectFilter = None,
    priority: Annotated[int, typer.Option(help="The highest comes first.")] = 50,
    condition: Annotated[str, typer.Option(metavar="WHEN", help="topic=X or tag=X.")] = "",
    tags: Tags = None,
    steps: Annotated[list[str] | None, typer.Option("--step", metavar="TEXT", help="May be repeated.")] = None,
    criteria: Annotated[
        list[str] | None, typer.Option("--expect", metavar="WORDS", help="A success criterion.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Define a rule."""
    with open_decision_client() as client:
        rule = client.define_rule(
            text,
            priority=priority,
            tags=tags or (),
            condition=condition,
            steps=steps or (),
            success_criteria=criteria or (),
            project=project,
            by=get_username(),
        )
    _print_rules([rule], as_json, "")


@commands.command()
def activate(
    topic: Annotated[str | None, typer.Option(help="Meets topic=X.")] = None,
    tags: Tags = None,
    project: ProjectFilter = None,
    as_json: AsJson = False,
) -> None:
    """Show the rules that an agent working here gets."""
    with open_client() as client:
        require_known_project(client, project)
        rules = client.activate_rules(topic=topic, tags=tags or (), project=project, cwd=str(Path.cwd()))
    _print_rules(rules, as_json, "No rule applies.")


@commands.command()
def search(
    words: list[str],
    project: ProjectFilter = None,
    limit: Annotated[int, typer.Option(min=1, max=1000, help="The most to show.")] = 5,
    waiting: Annotated[bool, typer.Option("--waiting", help="Quarantined rules too.")] = False,
    as_json: AsJson = False,
) -> None:
    """Search rules and approved skills."""
    with open_client() as client:
        require_known_project(client, project)
        results = client.search_procedures(" ".join(words), top_k=limit, include_quarantined=waiting, project=project)
    if as_json:
        print_json(results)
    else:
        entries = [f"{result['skill'] or result['id']} ({result['score']:.2f})\n{result['text']}" for result in results]
        print_line("\n\n".join(entries) or "Nothing matches.")


@commands.command()
def induce(
    session_id: Annotated[str, typer.Argument(metavar="SESSION", help="A stored session's id.")],
    model: Annotated[bool, typer.Option("--model", help="Have the configured model word it.")] = False,
    as_json: AsJson = False,
) -> None:
    """Propose a rule from a session's last piece of work."""
    with open_client() as client:
        rule = client.induce_rule_from_session(session_id, by_a_model=model)
    _print_rules([rule] if rule else [], as_json, "It did not succeed, or held nothing to use again.")


@commands.command()
def approve(
    rule_id: RuleId,
    text: Annotated[str | None, typer.Option(help="Your own wording.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Even though it is flagged.")] = False,
    reason: Reason = None,
    revision: Revision = None,
) -> None:
    """Lift a rule's quarantine, or reword it."""
    with open_decision_client() as client:
        rule = client.validate_rule(
            rule_id, reason=reason, force=force, text=text, by=get_username(), revision=revision
        )
    print_line(format_rule(rule))


@commands.command()
def remove(rule_id: RuleId, reason: Reason = None, revision: Revision = None) -> None:
    """Take a rule away, or turn a proposed one down."""
    with open_decision_client() as client:
        client.remove_rule(rule_id, reason=reason, by=get_username(), revision=revision)
    print_line("Removed.")


@commands.command()
def restore(rule_id: RuleId, reason: Reason = None, revision: Revision = None) -> None:
    """Undo the removal of a rule."""
    with open_decision_client() as client:
        print_line(format_rule(client.restore_rule(rule_id, reason=reason, by=get_username(), revision=revision)))


@commands.command()
def outcome(
    rule_id: RuleId,
    succeeded: Annotated[bool, typer.Option("--succeeded/--failed", help="How following it ended.")],
    session: Annotated[str | None, typer.Option(metavar="ID", help="A session counts once.")] = None,
) -> None:
    """Record how following a rule went."""
    with open_decision_client() as client:
        result = client.record_rule_outcome(rule_id, succeeded=succeeded, session_id=session)
    message = f"Successes: {result['successCount']}."
    if result["promoted"]:
        message += " It is now active."
    if result["refused"]:
        message += " It is flagged, so it stays quarantined."
    print_line(message)


@commands.command()
def check(rule_id: RuleId) -> None:
    """Check a run's output, on stdin, against a rule's success criteria."""
    with open_client() as client:
        result = client.check_success_criteria(rule_id, sys.stdin.buffer.read().decode(errors="replace"))
    if not result["verified"]:
        print_line(f"Not verified: {', '.join(result['unmet']) or 'it has no criteria'}.")
        raise typer.Exit(1)
    print_line("Verified.")


@commands.command()
def promote_after(successes: Annotated[int, typer.Argument(min=0, help="0, the default, is never.")]) -> None:
    """Let induced rules become active by succeeding."""
    with open_decision_client() as client:
        client.configure_rules(promote_after_successes=successes or None)
    print_line(
        f"An induced rule becomes active after {successes} successes." if successes else "Only a reviewer activates."
    )


@commands.command()
def export(
    path: Annotated[Path | None, typer.Argument(help="A project's directory, or one instruction file.")] = None,
    project: ProjectFilter = None,
    budget: Annotated[int, typer.Option(min=200, metavar="N", help="The most characters in the block.")] = 2000,
    yes: Annotated[bool, typer.Option("--yes", help="Write the change without asking.")] = False,
) -> None:
    """Write approved rules and the strongest pitfalls into a marked block of each agent's instruction file."""
    from graphsvc.client.access import is_demo_active
    from graphsvc.local.instruction_files import find_instruction_files
    from graphsvc.local.rules_block import BLOCK_OVERHEAD_LENGTH, RulesBlock

    if not path and is_demo_active(load_settings()):
        raise InvalidInputError("The demo's rules are made up, so this directory does not get them. Name a path.")
    path = path or Path()
    directory, files = (path, find_instruction_files(path)) if path.is_dir() else (path.parent, [path])
    with open_client() as client:
        require_known_project(client, project)
        exported = client.rules_export(budget - BLOCK_OVERHEAD_LENGTH, project=project, cwd=str(directory.resolve()))
    # Every block is built first, so that an error in one file leaves the others unchanged.
    blocks = {file: RulesBlock(file, exported["lines"]) for file in files}
    changed_files = [file for file, block in blocks.items() if block.compute_diff()]
    if changed_files:
        print_line("".join(block.compute_diff(directory) for block in blocks.values()))
    for file in files:
        if file not in changed_files:
            print_line(f"{file} needs no change.")
    if exported["leftOut"]:
        print_notice(f"{exported['leftOut']} more did not fit. --budget makes room.")
    if changed_files and (yes or is_interactive()):
        if not yes:
            confirm_if_interactive(f"Write this to {', '.join(map(str, changed_files))}?")
        for file in changed_files:
            blocks[file].save()
            print_line(f"Wrote {file}.")
    elif changed_files:
        print_line("Nothing was changed. --yes writes it.")


def _print_rules(rules: list[Rule], as_json: bool, empty_message: str) -> None:
    if as_json:
        print_json(rules)
    else:
        print_line("\n\n".join(map(format_rule, rules)) or empty_message)
