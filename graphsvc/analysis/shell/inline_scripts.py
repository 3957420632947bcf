"""Finds the script that a shell is given as an argument: `bash -c SCRIPT`, `pwsh -Command SCRIPT`, `cmd /c SCRIPT`."""

import base64
import re
from collections.abc import Sequence
from typing import NamedTuple

from graphsvc.domain.shells import Shell, identify_shell

_VALUED_POSIX_OPTION = re.compile(r"[-+][a-zA-Z]*[oO]|--rcfile|--init-file")
_VALUED_POWERSHELL_OPTION = re.compile(r"e[xp].*|w.*|(?:config|settings|custom|psc|inp|o|v).*|if")
# Git Bash needs a second slash, or it converts the option to a path.
_CMD_RUN_OPTION = re.compile(r"//?[ck]", re.IGNORECASE)


class InlineScript(NamedTuple):
    text: str
    shell: Shell | None
    """None if only the syntax of `text` can tell."""


def find_inline_script(words: Sequence[str]) -> InlineScript | None:
    """Return the script among `words`, the argument vector of one command, if its program is a shell."""
    shell = identify_shell(words[0]) if len(words) > 1 else None
    if shell is None:
        return None
    text = _SCRIPT_READERS[shell](words)
    return InlineScript(text, shell) if text else None


def find_powershell_operand(words: Sequence[str]) -> tuple[str, int]:
    """Return which of `command`, `encodedcommand` and `file` PowerShell is given, and the index of its value."""
    index = 1
    while index < len(words) and words[index].startswith(("-", "/")) and (name := words[index].lstrip("-/").lower()):
        for option in ("command", "encodedcommand", "file"):
            if option.startswith("e" if name == "ec" else name):
                return option, index + 1
        if name in ("commandwithargs", "cwa"):
            return "command", index + 1
        if not name.isalpha():
            break
        index += 2 if _VALUED_POWERSHELL_OPTION.fullmatch(name) else 1
    return "file" if index < len(words) and words[index].lower().endswith(".ps1") else "command", index


def _read_posix_script(words: Sequence[str]) -> str:
    """Any options may surround `-c`. With `-n` the script is not run."""
    index, letters = 1, ""
    while index < len(words) and words[index].startswith(("-", "+")):
        option = words[index]
        letters += option if option[0] == "-" and option[:2] != "--" else ""
        index += 2 if _VALUED_POSIX_OPTION.fullmatch(option) else 1
    return words[index] if "c" in letters and "n" not in letters and index < len(words) else ""


def _read_powershell_script(words: Sequence[str]) -> str:
    option, index = find_powershell_operand(words)
    text = " ".join(words[index:])
    if option == "encodedcommand" and text:
        try:
            return base64.b64decode(words[index]).decode("utf-16-le")
        except ValueError:
            return ""
    return "" if option == "file" or text == "-" else text


def _read_cmd_script(words: Sequence[str]) -> str:
    start = next((index + 1 for index, word in enumerate(words) if _CMD_RUN_OPTION.fullmatch(word)), len(words))
    if len(words) == start + 1:
        return words[start]
    return " ".join(f'"{word}"' if " " in word else word for word in words[start:])


_SCRIPT_READERS = {
    Shell.POSIX: _read_posix_script,
    Shell.POWERSHELL: _read_powershell_script,
    Shell.CMD: _read_cmd_script,
}
