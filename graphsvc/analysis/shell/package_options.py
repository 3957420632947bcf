"""Finds the options that make a command act on another directory or package than that of its working directory."""

from collections.abc import Iterator, Sequence
from itertools import pairwise, takewhile

from graphsvc.analysis.lookup_tables import COMMAND_SYNTAX
from graphsvc.analysis.shell.wrappers import get_portable_name, skip_options
from graphsvc.domain.steps import Command

_COMMON_OPTIONS = frozenset(COMMAND_SYNTAX["package_options"]["*"].split())
_OPTIONS_BY_PROGRAM = {
    program: _COMMON_OPTIONS.union(options.split()) for program, options in COMMAND_SYNTAX["package_options"].items()
}


def list_package_directories(command: Command) -> list[str]:
    """Return the values of such options in `command` and its wrappers. A package's name is treated as a directory."""
    words = command.words
    # After the subcommand of git, `-C` has other meanings.
    program_words = words[: skip_options(words, 1)] if words[0] == "git" else words
    return [
        *(value for wrapper in command.wrappers[-1:] for value in _iterate_values(wrapper, command.prefix)),
        *_iterate_values(get_portable_name(words[0]), program_words),
    ]


def _iterate_values(program: str, words: Sequence[str]) -> Iterator[str]:
    options = _OPTIONS_BY_PROGRAM.get(program, _COMMON_OPTIONS)
    for word, next_word in pairwise((*takewhile("--".__ne__, words), "")):
        name, separator, value = word.partition("=")
        if name in options and (separator or not next_word.startswith("-")):
            yield (value if separator else next_word).replace("\\", "/")
