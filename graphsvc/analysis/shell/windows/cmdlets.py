"""Resolves the aliases of cmdlets and binds their parameters, with the tables in `cmdlets.toml`."""

import re
import tomllib
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from graphsvc.domain.paths import convert_to_posix
from graphsvc.domain.shells import Shell
from graphsvc.domain.steps import Command, StepKind

_TABLES = tomllib.loads(files(__package__).joinpath("cmdlets.toml").read_text(encoding="utf-8"))


def _invert_table(table: dict[str, str]) -> dict[str, str]:
    return {word.lower(): key for key, words in table.items() for word in words.split()}


CMDLET_VERBS = frozenset(" ".join(_TABLES["verbs"].values()).split())
DANGEROUS_CMDLETS = frozenset(_TABLES["groups"]["dangerous"].lower().split())
CMDLET_BY_METHOD = _invert_table(_TABLES["methods"])

_FILE_WRITERS = frozenset(_TABLES["groups"]["file_writers"].split())
_KIND_BY_VERB, _KIND_BY_CMDLET = _invert_table(_TABLES["verbs"]), _invert_table(_TABLES["kinds"])
_CMDLET_BY_ALIAS = {
    Shell.POWERSHELL: _invert_table(_TABLES["aliases"]),
    Shell.CMD: _invert_table(_TABLES["cmd"]["builtins"]),
}
_LISTED_CMDLETS = {
    name.lower(): name
    for name in " ".join(
        (*_TABLES["aliases"], *_TABLES["parameters"], *_TABLES["kinds"].values(), *_TABLES["groups"].values())
    ).split()
    if "-" in name
}
_MODULE_PREFIX = re.compile(r"(?i)^Microsoft\.PowerShell\.\w+\\")
_VERB_AND_NOUN = re.compile(r"([A-Z][A-Za-z]+)-[A-Za-z0-9]+")
# PowerShell accepts an en dash or an em dash too.
_PARAMETER = re.compile(r"[-\u2013\u2014]([A-Za-z]\w*)(?::(.*))?", re.DOTALL)
_CMD_SWITCHES = re.compile(r"(?:/[A-Za-z](?::\S+)?)+")
_PROVIDER_PATH = re.compile(r"[A-Za-z]{2,}:(?!//)")
_POSIX_PROGRAMS = ("rm", "cp", "mv")
_POSIX_OPTION = re.compile(r"--.*|-[a-zR]{1,3}")
_FILTER_PARAMETERS = ("Filter", "Include", "Exclude")
_OPTION_BY_PARAMETER = {"Recurse": "--recursive", "WhatIf": "--what-if"}
_READ_METHODS = ("get", "head", "options")


class _Parameter(NamedTuple):
    spellings: tuple[str, ...]
    takes_value: bool
    is_positional: bool


class CmdletCall(NamedTuple):
    name: str
    """The cmdlet's full name, in its usual letter case."""
    parameters: dict[str, str]
    """The values by canonical name, positional ones included. A switch has an empty value."""
    operands: list[str]
    """The values of the positional parameters in order, then the words that are bound to no parameter."""

    @property
    def paths(self) -> list[str]:
        """The file paths in the first operand, which may be a comma-separated array."""
        items = self.operands[0].split(",") if self.operands else []
        return [convert_path(item) for item in items if item and not _PROVIDER_PATH.match(item)]

    @property
    def is_filtered(self) -> bool:
        return any(name in self.parameters for name in _FILTER_PARAMETERS)


def is_listed_cmdlet(name: str) -> bool:
    return name.lower() in _LISTED_CMDLETS


def convert_path(path: str) -> str:
    """Like `convert_to_posix`, for a path that is known to use backslashes as separators even if it is relative."""
    return convert_to_posix(path).replace("\\", "/") or "/"


def resolve_cmdlet(program: str, shell: Shell = Shell.POWERSHELL) -> str | None:
    """Return the full name of the cmdlet that `program` stands for in `shell`, or None if it is none."""
    if shell is Shell.POSIX:
        return None
    name = _CMDLET_BY_ALIAS[shell].get(program.lower())
    if name or shell is Shell.CMD:
        return name
    program = _MODULE_PREFIX.sub("", program)
    match = _VERB_AND_NOUN.fullmatch(program)
    return _LISTED_CMDLETS.get(program.lower()) or (program if match and match[1] in CMDLET_VERBS else None)


def bind_command(command: Command) -> CmdletCall | None:
    """Return None unless `command` calls a cmdlet. A wrapper starts programs, so it never does."""
    return None if command.shell is Shell.POSIX or command.wrappers else bind_cmdlet(command.words, command.shell)


def bind_cmdlet(words: Sequence[str], shell: Shell) -> CmdletCall | None:
    """Bind the arguments in `words` as `shell` would. Return None if `words[0]` is no cmdlet."""
    name = resolve_cmdlet(words[0], shell)
    if name is None:
        return None
    parameters, unbound = _read_cmd_arguments(name, words[1:]) if shell is Shell.CMD else _read_arguments(name, words)
    # On Linux and macOS these names are no aliases, so `rm -rf` runs the program.
    if words[0] in _POSIX_PROGRAMS and any(map(_POSIX_OPTION.fullmatch, (*unbound, *map("-{}".format, parameters)))):
        return None
    operands = []
    for parameter in _get_parameters(name):
        if parameter.is_positional:
            key = parameter.spellings[0]
            if key not in parameters and unbound:
                parameters[key] = unbound.pop(0)
            if key in parameters:
                operands.append(parameters[key])
            elif not operands:
                # The pipeline supplies the first one.
                operands.append("")
    return CmdletCall(name, parameters, operands + unbound)


def classify_cmdlet(call: CmdletCall) -> StepKind:
    verb = call.name.partition("-")[0].lower()
    kind = StepKind(_KIND_BY_CMDLET.get(call.name.lower()) or _KIND_BY_VERB.get(verb, StepKind.EXECUTE))
    if kind is StepKind.READ_REMOTE and call.parameters.get("Method", "get").lower() not in _READ_METHODS:
        return StepKind.EXECUTE
    return StepKind.NO_OP if kind is StepKind.EDIT and "WhatIf" in call.parameters else kind


def list_written_files(command: Command) -> list[str]:
    """Return the files whose content `command` sets, if it calls a cmdlet such as `Set-Content`."""
    call = bind_command(command)
    if call is None or "WhatIf" in call.parameters:
        return []
    is_new_file = call.name == "New-Item" and "Value" in call.parameters
    return call.paths if call.name in _FILE_WRITERS or is_new_file else []


def translate_cmdlet(call: CmdletCall, piped_paths: Sequence[str]) -> list[str]:
    """Return `call` in POSIX option syntax, as its POSIX equivalent if it has one. `piped_paths` are its input."""
    equivalent = _TABLES["posix_equivalents"].get(call.name)
    positional_names = {parameter.spellings[0] for parameter in _get_parameters(call.name) if parameter.is_positional}
    options = [
        _OPTION_BY_PARAMETER.get(name, f"--{name.lower()}") + (f"={value}" if value else "")
        for name, value in call.parameters.items()
        if name not in positional_names
    ]
    # A path such as `Env:NAME` is no file.
    if not equivalent or (any(call.operands) and not call.paths and not piped_paths):
        return [call.name.lower(), *options, "--", *filter(None, call.operands)]
    paths = call.paths or [*map(convert_path, piped_paths)]
    if call.is_filtered:
        paths = [f"{path}/*.*" for path in paths]
    return [*equivalent.split(), *options, "--", *paths, *map(convert_path, call.operands[1:])]


def _read_arguments(cmdlet: str, words: Sequence[str]) -> tuple[dict[str, str], list[str]]:
    """Return the named parameters, and the other arguments. An unknown parameter is read as a switch."""
    parameters: dict[str, str] = {}
    unbound: list[str] = []
    arguments = iter(words[1:])
    for word in arguments:
        if not (match := _PARAMETER.fullmatch(word)):
            unbound.append(word)
            continue
        parameter, attached_value = _find_parameter(cmdlet, match[1].lower()), match[2]
        if parameter and parameter.takes_value:
            parameters[parameter.spellings[0]] = attached_value or next(arguments, "")
        elif (attached_value or "").lower() not in ("$false", "0"):
            parameters[parameter.spellings[0] if parameter else match[1]] = ""
    return parameters, unbound


def _read_cmd_arguments(cmdlet: str, arguments: Sequence[str]) -> tuple[dict[str, str], list[str]]:
    letters = "".join(filter(_CMD_SWITCHES.fullmatch, arguments)).lower().split("/")
    switches = _TABLES["cmd"]["switches"]
    operands = [word for word in arguments if not _CMD_SWITCHES.fullmatch(word)]
    parameters = {switches[letter]: "" for letter in letters if letter in switches}
    return parameters, [",".join(operands)] if cmdlet == "Remove-Item" else operands


def _find_parameter(cmdlet: str, prefix: str) -> _Parameter | None:
    """Return the only parameter that `prefix` can abbreviate. A cmdlet's own take precedence over the common ones."""
    specific, common = _get_parameters(cmdlet), _get_parameters("common")
    for parameter in (*specific, *common):
        if prefix in map(str.lower, parameter.spellings):
            return parameter
    for parameters in (specific, common):
        matches = [
            parameter
            for parameter in parameters
            if any(spelling.lower().startswith(prefix) for spelling in parameter.spellings)
        ]
        if matches:
            return matches[0] if len(matches) == 1 else None
    return None


def _get_parameters(cmdlet: str) -> tuple[_Parameter, ...]:
    return _parse_parameters(_TABLES["parameters"].get(cmdlet, ""))


@cache
def _parse_parameters(specification: str) -> tuple[_Parameter, ...]:
    return tuple(
        _Parameter(tuple(entry.rstrip("=@").split(",")), entry[-1] in "=@", entry[-1] == "@")
        for entry in specification.split()
    )
