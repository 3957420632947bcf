"""Builds a `Command` from the words that PowerShell or `cmd.exe` passes to a cmdlet or a program."""

import re
from collections.abc import Sequence
from itertools import takewhile
from typing import ClassVar, NamedTuple

from graphsvc.analysis.shell.command_collector import CommandCollector
from graphsvc.analysis.shell.inline_scripts import find_inline_script
from graphsvc.analysis.shell.windows.cmdlets import bind_cmdlet, convert_path
from graphsvc.analysis.shell.wrappers import ASSIGNMENT, UnwrappedCommand, unwrap_command
from graphsvc.domain.shells import Shell
from graphsvc.domain.steps import Command, ControlFlow

_DIRECTORY_PROGRAM_BY_CMDLET = {"Set-Location": "cd", "Push-Location": "pushd", "Pop-Location": "popd"}
_NULL_DEVICES = ("$null", "nul", "/dev/null")
_SILENT_ERROR_ACTIONS = ("silentlycontinue", "ignore", "0")
_DIRECTORY_SHORTHAND = re.compile(r"(?i)(cd)(\.\.|\\)")
_SWITCH = re.compile(r"/[A-Za-z]+")


class Redirection(NamedTuple):
    operator: str
    """Such as `>`, `2>>` or `<`."""
    target: str


class WindowsCommandCollector(CommandCollector):
    shell: ClassVar[Shell]

    def _add_words(
        self, words: Sequence[str], text: str, redirections: Sequence[Redirection] = (), stdin_text: str = ""
    ) -> None:
        """Add the command `words`, whose source is `text`, or the commands of the script that it gives to a shell."""
        if shorthand := _DIRECTORY_SHORTHAND.fullmatch(words[0]):
            words = shorthand.groups()
        # Neither shell accepts `NAME=VALUE COMMAND`, but agents try it.
        assignments = tuple(takewhile(ASSIGNMENT.match, words[:-1]))
        words = words[len(assignments) :]
        # `timeout /t 5` waits, and is not the wrapper of that name.
        has_switch = len(words) > 1 and _SWITCH.fullmatch(words[1])
        call = bind_cmdlet(words, self.shell)
        unwrapped = UnwrappedCommand((), (), tuple(words)) if call or has_switch else unwrap_command(words)
        exports = (f"{name}={value}" for name, value in self._exported_variables.items())
        prefix = (*self._prefix, *exports, *assignments, *words[: len(words) - len(unwrapped.words)])
        control_flow = ControlFlow.FALLBACK if self._operator == "||" else self._control_flow
        if (script := find_inline_script(unwrapped.words)) and self._can_visit_script(script):
            self._visit_inline_script(script, prefix, control_flow)
            return
        files = [redirection for redirection in redirections if redirection.target.lower() not in _NULL_DEVICES]
        outputs = [redirection for redirection in files if redirection.operator.lstrip("1*") in (">", ">>")]
        is_silent = call and call.parameters.get("ErrorAction", "").lower() in _SILENT_ERROR_ACTIONS
        self._add_command(
            Command(
                unwrapped.words,
                text,
                self._operator,
                unwrapped.wrappers,
                (*self._exported_variables, *(word.partition("=")[0] for word in assignments), *unwrapped.variables),
                output_files=tuple(convert_path(output.target) for output in outputs),
                directory=self._directory,
                discards_stderr=bool(is_silent) or any(operator[0] in "2*" for operator, _ in redirections),
                prefix=prefix,
                appends=bool(outputs) and outputs[-1].operator.endswith(">>"),
                input_file=next((convert_path(target) for operator, target in files if operator == "<"), ""),
                control_flow=control_flow,
                line=self._line,
                stdin_text=stdin_text,
                shell=self.shell,
            )
        )
        if call and (program := _DIRECTORY_PROGRAM_BY_CMDLET.get(call.name)):
            self._change_directory(program, call.paths[0] if call.paths else ".")
