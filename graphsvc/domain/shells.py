"""The command languages that a shell call can be written in."""

from enum import StrEnum


class Shell(StrEnum):
    POSIX = "posix"
    """Bash, zsh and the like."""
    POWERSHELL = "powershell"
    CMD = "cmd"

    @property
    def display_name(self) -> str:
        return {Shell.POSIX: "Bash", Shell.POWERSHELL: "PowerShell", Shell.CMD: "cmd.exe"}[self]


_SHELL_BY_PROGRAM = {
    **dict.fromkeys(("sh", "bash", "zsh", "dash", "ksh"), Shell.POSIX),
    **dict.fromkeys(("pwsh", "powershell"), Shell.POWERSHELL),
    "cmd": Shell.CMD,
}


def identify_shell(program: str) -> Shell | None:
    """Return the language of `program`, a name or a path of any platform, or None if it is no shell."""
    return _SHELL_BY_PROGRAM.get(program.rpartition("/")[2].rpartition("\\")[2].lower().removesuffix(".exe"))
