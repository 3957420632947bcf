"""Runs an approved skill's script on this machine. Parameter values reach it only as command-line arguments."""

import os
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from graphsvc.client.skills import Version
from graphsvc.domain.errors import InvalidInputError
from graphsvc.local.skills.bundles import get_contents_by_path, write_skill_file
from graphsvc.skills.models import SCRIPT_PATH

DRY_RUN_OPTION, HELP_OPTION = "--dry-run", "--help"


def parse_script_options(arguments: Sequence[str], version: Version) -> set[str]:
    """Validate `arguments` against the script's parameters, and return the options that they use.

    This runs before the script, so that a usage error is not recorded as a failure of the skill.
    """
    if version["form"] == "INSTRUCTIONS":
        raise InvalidInputError("This skill is instructions for an agent. `graphsvc skills install` installs it.")
    takes_value = {DRY_RUN_OPTION: False, HELP_OPTION: False} | {
        f"--{parameter['name']}": not parameter["isSwitch"] for parameter in version["parameters"]
    }
    script = get_contents_by_path(version["files"])[SCRIPT_PATH]
    options: list[str] = []
    remaining_arguments = iter(arguments)
    for argument in remaining_arguments:
        option, equals_sign, _ = argument.partition("=")
        if equals_sign and f"{option}=" in script and takes_value.get(option):
            options.append(option)
            continue
        if argument not in takes_value:
            raise InvalidInputError(f"The script does not take {argument}. It takes: {', '.join(sorted(takes_value))}.")
        options.append(argument)
        if takes_value[argument] and next(remaining_arguments, None) is None:
            raise InvalidInputError(f"{argument} needs a value.")
    return set(options)


def run_script(version: Version, arguments: Sequence[str]) -> int:
    """Run the script from a temporary directory, and return its exit status (128 + N if signal N killed it)."""
    environment = {name: value for name, value in os.environ.items() if name != "GRAPHSVC_TOKEN"}
    with tempfile.TemporaryDirectory(prefix="graphsvc-run-") as directory:
        for path, content in get_contents_by_path(version["files"]).items():
            write_skill_file(Path(directory, path), content)
        return_code = subprocess.call(["bash", str(Path(directory, SCRIPT_PATH)), *arguments], env=environment)
    return return_code if return_code >= 0 else 128 - return_code
