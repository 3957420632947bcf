"""Decides which shell ran a line: from what the log or the hook event states, or else from the line and its output."""

import re
from functools import lru_cache

from graphsvc.analysis.shell.windows.cmdlets import CMDLET_VERBS, is_listed_cmdlet
from graphsvc.domain.sessions import Call
from graphsvc.domain.shells import Shell, identify_shell

MAX_INSPECTED_LENGTH = 4000

# Claude Code has a separate tool for PowerShell, and uses Git Bash for these on Windows.
_CLAUDE_AGENTS = ("claude", "claude-code")
_CLAUDE_POSIX_TOOLS = ("Bash", "Monitor")
_WINDOWS_DIRECTORY = re.compile(r"[A-Za-z]:[\\/]|\\\\")
_QUOTED = re.compile(r"""(?s)@'\r?\n.*?(?:\n'@|\Z)|@"\r?\n.*?(?:\n"@|\Z)|'[^']*'|"[^"]*"|(?<!\S)#[^\n]*""")
_COMMAND_START = r"(?:^|[;|&({\n]|\s=)[ \t]{0,40}"
_HYPHENATED_COMMAND = re.compile(_COMMAND_START + r"(([A-Za-z]+)-[A-Za-z]+)(?![^\s;|)}])")
_POWERSHELL_SYNTAX = re.compile(
    r"\$env:\w|Microsoft\.PowerShell\.|> ?\$null\b|\$LASTEXITCODE|\[[\w.]+\]::\w|^& |\| ?[%?] ?\{|"
    + _COMMAND_START
    + r"(?:\$\w+ =|\.{1,2}\\\w|[\w.:\\-]{1,200}\\[\w.-]+\.(?:ps1|exe|cmd|bat)\b|(?:iwr|irm) |iex ?(?:$|[($'])"
    r"|(?i:(?:ri|rd|del|erase|rmdir|gci) (?:[^;|\n]{0,200} )?-(?:r|fo)))"
)
_CMD_SYNTAX = re.compile(_COMMAND_START + r"(?i:(?:rd|rmdir|del|erase|dir|cd) (?:[^;|&\n]{0,200} )?/[a-z](?!\S))")
_POSIX_SYNTAX = re.compile(
    r"^'' \w|<<|/dev/null|; ?(?:then|do) |\\\n|"
    + _COMMAND_START
    + r"(?:export \w+=|[A-Z_]+=\S* +\w|source |\[\[? -|(?:cd|ls|cat) /[a-z]/)"
)
# An error of `cmd.exe` is no evidence, since PowerShell runs batch files such as `npm.cmd` with it.
_SHELL_BY_ERROR = re.compile(
    r"(?m)(?P<posix>^\S{0,40}sh(?:\.exe)?: (?:line |-c: |\S+: command not found)|^zsh:\d)"
    r"|(?P<powershell>^ +\+ CategoryInfo +: |^ParserError: |is not recognized as (?:a|the) name of a cmdlet)"
)


def detect_call_shell(call: Call, agent: str, cwd: str) -> Shell:
    """Return the shell that ran `call` in a session of `agent`, whose working directory is `cwd`."""
    argument = call.arguments.get("shell")
    stated = (identify_shell(argument) if isinstance(argument, str) else None) or call.shell
    stated = stated or identify_tool_shell(agent, call.tool)
    return stated or infer_shell(call.command or "", call.cwd or "", cwd, output=call.output)


def identify_tool_shell(agent: str, tool: str) -> Shell | None:
    """Return the shell that the `tool` of `agent` always uses, or None if that depends on the platform."""
    if "powershell" in tool.lower() or "pwsh" in tool.lower():
        return Shell.POWERSHELL
    return Shell.POSIX if agent in _CLAUDE_AGENTS and tool in _CLAUDE_POSIX_TOOLS else None


def infer_shell(line: str, *directories: str, output: str = "") -> Shell:
    """Return the likeliest shell for `line`. `directories` are working directories, which show the platform."""
    syntax = infer_shell_from_syntax(line)
    is_windows = any(map(_WINDOWS_DIRECTORY.match, directories))
    # An agent can write for the wrong shell, so the error of the actual one takes precedence over the syntax.
    is_uncertain = is_windows or syntax in (Shell.POWERSHELL, Shell.CMD) or not any(directories)
    match = _SHELL_BY_ERROR.search(output, 0, MAX_INSPECTED_LENGTH) if is_uncertain else None
    return (
        Shell(match.lastgroup)
        if match and match.lastgroup
        else syntax or (Shell.POWERSHELL if is_windows else Shell.POSIX)
    )


@lru_cache(maxsize=4096)
def infer_shell_from_syntax(line: str) -> Shell | None:
    """Return the only shell that `line` can be written for, or None if its syntax is common to several."""
    code = _QUOTED.sub("''", line[:MAX_INSPECTED_LENGTH])
    if _POSIX_SYNTAX.search(code):
        return Shell.POSIX
    has_cmdlet = any(verb in CMDLET_VERBS or is_listed_cmdlet(name) for name, verb in _HYPHENATED_COMMAND.findall(code))
    if has_cmdlet or _POWERSHELL_SYNTAX.search(code):
        return Shell.POWERSHELL
    return Shell.CMD if _CMD_SYNTAX.search(code) else None
