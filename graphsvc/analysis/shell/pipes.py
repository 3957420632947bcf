"""Infers the standard input that a command receives from an earlier command of the same shell line."""

import posixpath
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from graphsvc.analysis.shell.wrappers import SHELLS, get_program_name
from graphsvc.domain.steps import Command

_SHEBANG = "#!/bin/sh\n"


def propagate_input(commands: Iterable[Command]) -> Iterator[Command]:
    """Set `stdin_text` from a pipe, a process substitution, or a file that the line itself writes."""
    files: dict[str, str] = {}
    previous: Command | None = None
    output = substitution_output = ""
    for command in commands:
        if not (command.stdin_text or command.heredoc_text):
            if command.operator == "|" and previous:
                text = output or (f"$({previous.text})" if "xargs" in command.wrappers else "")
            elif command.words[-1].startswith("<(") or command.input_file.startswith("<("):
                text = substitution_output
            else:
                text = _read_file(command, files) if files else ""
            command = replace(command, stdin_text=text) if text else command
        if command.operator == "$":
            substitution_output = _get_output(command)
        else:
            previous, output = command, _get_output(command)
            for path in map(posixpath.normpath, command.output_files):
                files[path] = (files.get(path, "") if command.appends else "") + f"{output}\n"
        yield command


def _get_output(command: Command) -> str:
    """Return the standard output of `echo`, `printf`, `cat` or `tee`; an empty string for any other program."""
    program, arguments = get_program_name(command.words[0]), command.words[1:]
    if program == "echo":
        return " ".join(word for word in arguments if word not in ("-e", "-n")).replace("\\n", "\n")
    if program == "printf" and arguments:
        template = arguments[0].replace("\\n", "\n")
        if template.count("%s") == 1:
            return "".join(template.replace("%s", value) for value in arguments[1:100])
        return template
    return (command.stdin_text or command.heredoc_text) if program in ("cat", "tee") else ""


def _read_file(command: Command, files: dict[str, str]) -> str:
    """Return the content of the first of `files` that `command` reads.


    A file that is executed gets a shebang line, which distinguishes it from data for a script.
    """
    if command.input_file:
        return files.get(posixpath.normpath(command.input_file), "")
    paths = (posixpath.normpath(word.removeprefix("--file=")) for word in command.words)
    index, text = next(((index, files[path]) for index, path in enumerate(paths) if path in files), (0, ""))
    if not text or (index == 0 and text.startswith("#!") and "sh" not in text.partition("\n")[0]):
        return ""
    is_executed = index == 0 or (command.words[0] in SHELLS and all(word[:1] == "-" for word in command.words[1:index]))
    return _SHEBANG + text if is_executed else text
