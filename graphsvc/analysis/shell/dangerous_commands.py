"""Applies the patterns of dangerous commands to the normalized form of a shell line."""

import re
from functools import lru_cache

from graphsvc.analysis.actions import PROGRAMS_WITHOUT_SUBCOMMANDS
from graphsvc.analysis.shell.database_clients import get_database_mode
from graphsvc.analysis.shell.normalization import NormalizedCommand, normalize_line
from graphsvc.analysis.shell.windows.cmdlets import DANGEROUS_CMDLETS, is_listed_cmdlet
from graphsvc.domain.entities import AccessMode
from graphsvc.domain.shells import Shell
from graphsvc.safety.dangerous_commands import is_unsafe

_MESSAGE_OPTIONS = ("--message", "--body", "--title")
_POWERSHELL_BYPASS = re.compile(
    r"(?i)(?<!\S)-(?:e[xp]\w* ['\"]?(?:bypass|unrestricted)|verb ['\"]?runas|skipcert\w*|enc\w* [a-z0-9+/]{20,})\b"
)


@lru_cache(maxsize=4096)
def is_dangerous(line: str, shell: Shell | None = None) -> bool:
    """Return whether `line` bypasses a safeguard, destroys something, or runs text as code.

    `line` may be prose or a template that the shell grammar misreads, so its text is checked too, except for messages.
    """
    commands = normalize_line(line, shell)
    for command in commands:
        for message in command.get_values(*_MESSAGE_OPTIONS):
            line = line.replace(f"'{message}'", "''")
            if "$" not in message and "`" not in message:
                line = line.replace(f'"{message}"', "''")
    return is_unsafe(line) or bool(_POWERSHELL_BYPASS.search(line)) or any(map(_is_dangerous_command, commands))


def _is_dangerous_command(command: NormalizedCommand) -> bool:
    if command.is_dry_run:
        return False
    if is_listed_cmdlet(command.program):
        # Most cmdlets have a `-Force` that bypasses nothing: it includes hidden files, or creates parent directories.
        return command.program in DANGEROUS_CMDLETS
    removes_contents = bool(command.stdin_text) or any(operand.endswith("/*") for operand in command.operands)
    is_removal = command.program == "rm" and (command.has_option("--recursive") or removes_contents)
    removes_volumes = command.operands[:2] == ("compose", "down") and command.has_option("--volumes")
    option_names = (name for name, _ in command.options if name.startswith("--"))
    operands = (
        word for word in command.operands[:2] if word.isalpha() and command.program not in PROGRAMS_WITHOUT_SUBCOMMANDS
    )
    return (
        is_removal
        or removes_volumes
        or get_database_mode(command) is AccessMode.DESTROY
        or is_unsafe(" ".join((command.program, *operands, *option_names)))
    )
