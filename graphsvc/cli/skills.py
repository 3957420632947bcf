"""The `skills` command group: list, show, install, edit, rename, retire and restore skills."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from graphsvc.cli.common import AsJson, DryRun, ProjectFilter, load_settings, open_client, require_known_project
from graphsvc.cli.decisions import Reason, Revision, get_username, is_interactive, open_decision_client, send_decision
from graphsvc.cli.output import format_single_line, print_json, print_line
from graphsvc.cli.skills_formatting import format_skill_details, format_skill_summary
from graphsvc.domain.errors import InvalidInputError

if TYPE_CHECKING:
    from graphsvc.client.skills import DecisionKind, Skill

commands = typer.Typer(help="List, install, edit or retire skills.")

SkillName = Annotated[str, typer.Argument(metavar="SKILL", help="Its name or id.")]


@commands.callback(invoke_without_command=True)
def list_skills(
    context: typer.Context,
    project: ProjectFilter = None,
    include_inactive: Annotated[bool, typer.Option("--all", help="Retired and rejected ones too.")] = False,
    as_json: AsJson = False,
) -> None:
    if context.invoked_subcommand:
        if project:
            raise InvalidInputError(f"--project goes after `{context.invoked_subcommand}`.")
        return
    with open_client() as client:
        require_known_project(client, project)
        skills = client.skills(project=project)
    if not include_inactive:
        skills = [skill for skill in skills if skill["status"] in ("ACTIVE", "HAND_WRITTEN")]
    if as_json:
        print_json(skills)
    else:
        print_line(
            "\n\n".join(map(format_skill_summary, skills)) or "There are no skills yet. `graphsvc review` offers some."
        )


@commands.command()
def show(name: SkillName, as_json: AsJson = False) -> None:
    """Show a skill with its versions, decisions and files."""
    with open_client() as client:
        skill = client.skill(name)
    if as_json:
        print_json(skill)
    else:
        print_line(format_skill_details(skill))


@commands.command()
def install(
    project: ProjectFilter = None,
    into: Annotated[Path | None, typer.Option(metavar="DIR", help="Put each skill here instead.")] = None,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Put approved skills where agents look, and remove retired ones."""
    from graphsvc.client.access import is_demo_active
    from graphsvc.local.skills.installer import install_skills

    settings = load_settings()
    if is_demo_active(settings) and not (into or dry_run):
        raise InvalidInputError("The demo's skills are made up, so your agents do not get them. Use --into DIR.")
    with open_client() as client:
        require_known_project(client, project)
        changes = install_skills(client, settings.home, project, into, dry_run)
    if as_json:
        print_json(changes)
        return
    for change in changes:
        target = change["folder"] or change["skill"]
        description = f"{target}: {change['reason']}" if change["reason"] else target
        print_line(f"{change['action'].capitalize():<10}{format_single_line(description)}")
    if not changes:
        print_line("There is nothing to install or remove.")
    elif dry_run:
        print_line("This was a dry run: nothing was changed.")


@commands.command()
def rename(
    name: SkillName,
    new_name: Annotated[str, typer.Argument(metavar="NAME", help="Lowercase letters, digits and hyphens.")],
    reason: Reason = None,
    revision: Revision = None,
) -> None:
    """Give a skill another name, as a new version."""
    with open_decision_client() as client:
        _print_new_version(
            client.revise_skill(name, name=new_name, reason=reason, by=get_username(), revision=revision)
        )


@commands.command()
def edit(name: SkillName, reason: Reason = None) -> None:
    """Edit a skill's files in $EDITOR, and approve them as a new version."""
    from subprocess import CalledProcessError

    from graphsvc.cli.editor import edit_files
    from graphsvc.local.skills.bundles import get_approved_version

    with open_decision_client() as client:
        skill = client.skill(name)
        files = get_approved_version(skill)["files"]
        while True:
            try:
                files = edit_files(files)
                revised = client.revise_skill(
                    skill["id"], files=files, reason=reason, by=get_username(), revision=skill["revision"]
                )
            except (CalledProcessError, OSError) as error:
                raise InvalidInputError(f"The editor failed: {error}") from error
            except InvalidInputError as error:
                if not (is_interactive() and typer.confirm(f"{format_single_line(str(error))} Edit again?")):
                    raise
            else:
                _print_new_version(revised)
                return


def _print_new_version(skill: Skill) -> None:
    print_line(f"Approved a new version of {format_single_line(skill['name'])}. `graphsvc skills install` installs it.")


@commands.command()
def retire(name: SkillName, reason: Reason = None, revision: Revision = None) -> None:
    """Take a skill out of use."""
    _submit_decision("retire", name, reason, revision)


@commands.command()
def restore(name: SkillName, reason: Reason = None, revision: Revision = None) -> None:
    """Put a retired skill back in use, or a rejected candidate back in the queue."""
    _submit_decision("restore", name, reason, revision)


@commands.command()
def keep(name: SkillName, reason: Reason = None, revision: Revision = None) -> None:
    """Turn down a proposal to retire or recompile a skill."""
    _submit_decision("keep", name, reason, revision)


def _submit_decision(decision: DecisionKind, name: str, reason: str | None, revision: str | None) -> None:
    with open_decision_client() as client:
        send_decision(client, decision, name, reason, revision)
