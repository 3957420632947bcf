"""Finds the commands of a line that cannot fail as predicted, because the line itself handles or removes the cause."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from graphsvc.analysis.shell.wrappers import get_portable_name
from graphsvc.domain.steps import Command, ControlFlow
from graphsvc.pitfalls.features import is_environment_loader
from graphsvc.pitfalls.models import FeatureKind, Trigger

_PROGRAM_LOOKUPS = ("which", "command", "type", "hash", "test", "where", "Get-Command")
_INSTALL_VERBS = frozenset(("install", "reinstall", "add", "i", "-S"))
_GLOBAL_INSTALLERS = ("apk", "apt", "apt-get", "brew", "cargo", "choco", "dnf", "pacman", "pipx", "scoop", "yum")
_GLOBAL_INSTALL_WORDS = frozenset(("-g", "--global", "tool"))
_VERSION_SUFFIX = re.compile(r"(?<=\w)[@=<>\[].*")


class Guard(NamedTuple):
    """What the rest of a line does for one of its commands."""

    is_fallback: bool
    """Whether the command runs only if an earlier one fails."""
    has_fallback: bool
    has_loaded_environment: bool
    provided_programs: frozenset[str]
    """The programs and packages that earlier commands look up or install."""
    allows_unmatched_globs: bool

    def covers_trigger(self, trigger: Trigger) -> bool:
        _, kind, word = trigger.feature
        if self.is_fallback:
            return True
        if kind is FeatureKind.GLOB:
            return self.allows_unmatched_globs
        program = word.rpartition(" ")[2] if kind is FeatureKind.PROGRAM else trigger.python_module
        return bool(program) and (self.has_fallback or self.has_loaded_environment or program in self.provided_programs)


def iterate_guards(commands: Sequence[Command]) -> Iterator[Guard]:
    """Yield one guard for each of `commands`, which are those of one line."""
    is_fallback = has_loaded_environment = has_glob_option = False
    programs = frozenset[str]()
    for index, command in enumerate(commands, 1):
        is_fallback = (
            command.operator == "||"
            or command.control_flow is ControlFlow.FALLBACK
            or (is_fallback and command.operator == "|")
        )
        has_fallback = index < len(commands) and commands[index].operator == "||"
        allows_globs = has_glob_option or "noglob" in (*command.prefix, command.words[0])
        yield Guard(is_fallback, has_fallback, has_loaded_environment, programs, allows_globs)
        has_loaded_environment = has_loaded_environment or is_environment_loader(command)
        if command.words[0] in ("setopt", "unsetopt"):
            has_glob_option = has_glob_option or bool(re.search(r"(?i)no_?match|null_?glob", command.text))
        elif command.words[0] in _PROGRAM_LOOKUPS:
            programs = programs.union(map(get_portable_name, re.split(r"""[\s"']+""", command.text)))
        else:
            programs = programs.union(_list_installed_packages(command))


def list_installed_programs(command: Command) -> list[str]:
    """Return the packages that `command` installs for the whole machine. Most are named after their program."""
    is_global = command.words[0] in _GLOBAL_INSTALLERS or not _GLOBAL_INSTALL_WORDS.isdisjoint(command.words)
    return _list_installed_packages(command) if is_global and command.words[:2] != ("cargo", "add") else []


def _list_installed_packages(command: Command) -> list[str]:
    index = next((index for index, word in enumerate(command.words[:4]) if word in _INSTALL_VERBS), None)
    operands = command.words[index + 1 :] if index and command.words[0] != "git" else ()
    return [get_portable_name(_VERSION_SUFFIX.sub("", word)) for word in operands if not word.startswith("-")]
