"""The `run` command, which executes an approved skill's script and records the outcome."""

import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from graphsvc.cli.common import load_settings, open_client
from graphsvc.cli.decisions import confirm_if_interactive, is_interactive
from graphsvc.cli.output import format_single_line, print_notice
from graphsvc.cli.skills import SkillName
from graphsvc.cli.skills_formatting import format_files
from graphsvc.domain.errors import InvalidInputError

if TYPE_CHECKING:
    from graphsvc.client.skills import Parameter, Version

commands = typer.Typer()


@commands.command()
def run(
    name: SkillName,
    script_arguments: Annotated[
        list[str] | None, typer.Argument(metavar="[-- --NAME VALUE ...]", help="Its inputs.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the commands, and run none.")] = False,
) -> None:
    """Run an approved script here, and record how it went."""
    from graphsvc.local.skills.bundles import get_approved_version
    from graphsvc.local.skills.runner import DRY_RUN_OPTION, HELP_OPTION, parse_script_options, run_script

    with open_client() as client:
        skill = client.skill(name)
        version = get_approved_version(skill)
        arguments = [DRY_RUN_OPTION] if dry_run else []
        arguments += script_arguments or []
        options = parse_script_options(arguments, version)
        _show_before_first_run(version)
        if HELP_OPTION not in options:
            arguments += _prompt_for_missing_arguments(version["parameters"], options)
        start_time = time.monotonic()
        exit_code = run_script(version, arguments)
        if not options & {DRY_RUN_OPTION, HELP_OPTION}:
            client.record_skill_outcome(skill["id"], succeeded=exit_code == 0, seconds=time.monotonic() - start_time)
    raise typer.Exit(exit_code)


def _show_before_first_run(version: Version) -> None:
    """Print the scripts of `version` and ask for confirmation, once for each content hash in this home."""
    from graphsvc.config.files import create_private_directory

    marker_file = create_private_directory(load_settings().home) / "shown-scripts" / version["hash"]
    if not marker_file.exists():
        print_notice(format_files(file for file in version["files"] if file["path"].startswith("scripts/")) + "\n")
        confirm_if_interactive("This version has not run here before. Go on?")
        create_private_directory(marker_file.parent)
        marker_file.touch(0o600)


def _prompt_for_missing_arguments(parameters: list[Parameter], options: set[str]) -> Iterator[str]:
    """Prompt for each required parameter that is not in `options`, and yield `--NAME` and its value."""
    missing = [
        parameter for parameter in parameters if parameter["required"] and f"--{parameter['name']}" not in options
    ]
    if missing and not is_interactive():
        usage = " ".join(f"--{parameter['name']} VALUE" for parameter in missing)
        raise InvalidInputError(f"Some inputs are missing. Add: -- {usage}")
    for parameter in missing:
        value = typer.prompt(format_single_line(f"{parameter['name']} ({parameter['description']})"))
        while value:
            yield from (f"--{parameter['name']}", value)
            value = parameter["isList"] and typer.prompt("Another? (nothing ends)", default="", show_default=False)
