"""Separates a command's options from its operands, and gives each option its canonical spelling."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from graphsvc.analysis.lookup_tables import COMMAND_SYNTAX, get_word_set

_ALIASES = {tuple(alias.split()): tuple(target.split()) for alias, target in COMMAND_SYNTAX["aliases"].items()}
_SYNTAX_SOURCE_BY_PROGRAM: dict[str, str] = COMMAND_SYNTAX["same_syntax"]
_SPECIFICATIONS = {tuple(path.split()): text.split() for path, text in COMMAND_SYNTAX["options"].items()}
_RUNNER_OPERAND_COUNTS = {tuple(path.split()): count for path, count in COMMAND_SYNTAX["runners"].items()}
_SINGLE_DASH_PROGRAMS, _ABBREVIATING_PROGRAMS, _FORWARDING_PROGRAMS = (
    frozenset(COMMAND_SYNTAX["programs"][name].split()) for name in ("single_dash", "abbreviating", "forwarding")
)
_SHELLS = get_word_set("shell", "shells")
_MAX_PATH_LENGTH = 3
_MIN_ABBREVIATION_LENGTH = 4
_NUMBER = re.compile(r"-\d+")

VERBS = get_word_set("verbs", "read") | get_word_set("verbs", "write")
KNOWN_PATHS = frozenset(
    {*_SPECIFICATIONS, *_RUNNER_OPERAND_COUNTS, *_ALIASES, *((program,) for program in _SYNTAX_SOURCE_BY_PROGRAM)}
)

type Option = tuple[str, str]
"""A canonical name, and the value or an empty string."""


class _OptionSyntax(NamedTuple):
    names: tuple[str, ...]
    takes_value: bool = False


class ParsedArguments(NamedTuple):
    path: list[str]
    """The program, then its subcommands and operands."""
    options: list[Option]
    ambiguous_options: list[Option]
    """Each unknown option that is followed by an operand, with that operand, which may be its value."""
    nested_words: Sequence[str]
    """The command that a runner such as `docker exec` is given."""


def parse_arguments(program: str, arguments: Sequence[str]) -> ParsedArguments:
    """Parse the `arguments` of `program` with the syntax in `commands.toml`, resolving aliases and option bundles."""
    path = list(_ALIASES.get((program,), (program,)))
    options: list[Option] = []
    ambiguous_options: list[Option] = []
    index, accepts_options, unknown_option = 0, True, ""
    syntax = _get_syntax(tuple(path))
    while index < len(arguments):
        word = arguments[index]
        index += 1
        if accepts_options and word == "--":
            accepts_options, unknown_option = program in _FORWARDING_PROGRAMS, ""
        elif accepts_options and len(word) > 1 and word[0] == "-":
            next_word = arguments[index] if index < len(arguments) else ""
            parsed, consumes_next_word = _parse_option(program, word, next_word, syntax)
            options += parsed
            index += consumes_next_word
            name, value = parsed[-1]
            is_known = value or consumes_next_word or name in syntax or program == "git"
            unknown_option = "" if is_known else name
        elif _has_all_runner_operands(path):
            return ParsedArguments(path, options, ambiguous_options, arguments[index - 1 :])
        # `cargo +nightly` selects a toolchain, and is no operand.
        elif not (program == "cargo" and len(path) == 1 and word[:1] == "+"):
            if unknown_option and word not in VERBS and (*path[:_MAX_PATH_LENGTH], word) not in KNOWN_PATHS:
                ambiguous_options.append((unknown_option, word))
            unknown_option = ""
            path.append(word)
            # The words after a shell's script are the script's arguments. `+o NAME` is still an option.
            accepts_options &= program not in _SHELLS or arguments[index - 2][:1] == "+" or word[:1] == "+"
            if len(path) <= _MAX_PATH_LENGTH:
                path[:] = _ALIASES.get(tuple(path), path)
                syntax = _get_syntax(tuple(path))
    return ParsedArguments(path, options, ambiguous_options, ())


def _has_all_runner_operands(path: list[str]) -> bool:
    """Return whether the next operand starts a nested command, as it does after `docker exec NAME`."""
    if len(path) > _MAX_PATH_LENGTH + 1:
        return False
    key = (_SYNTAX_SOURCE_BY_PROGRAM.get(path[0], path[0]), *path[1:])
    return _RUNNER_OPERAND_COUNTS.get(key) == 0 or _RUNNER_OPERAND_COUNTS.get(key[:-1]) == 1


def _parse_option(
    program: str, word: str, next_word: str, syntax: dict[str, _OptionSyntax]
) -> tuple[list[Option], bool]:
    """Return the options in `word`, and whether the last takes `next_word` as its value."""
    if word[1] == "-" or program in _SINGLE_DASH_PROGRAMS:
        name, separator, value = f"--{word.lstrip('-')}".partition("=")
        names, takes_value = syntax.get(name) or _expand_abbreviation(program, name, syntax)
        consumes_next_word = takes_value and not separator
        return [(name, next_word if consumes_next_word else value) for name in names], consumes_next_word
    if _NUMBER.fullmatch(word):
        return [(word, "")], False
    options: list[Option] = []
    for index, letter in enumerate(word[1:], 2):
        names, takes_value = syntax.get(f"-{letter}") or _OptionSyntax((f"-{letter}",))
        rest = word[index:]
        # MySQL takes a password only when it is attached.
        if takes_value or (rest and not rest[0].isalpha()) or (letter == "p" and program in ("mysql", "mariadb")):
            consumes_next_word = takes_value and not rest
            value = next_word if consumes_next_word else rest.removeprefix("=")
            return [*options, (names[0], value)], consumes_next_word
        options += [(name, "") for name in names]
    return options, False


def _expand_abbreviation(program: str, name: str, syntax: dict[str, _OptionSyntax]) -> _OptionSyntax:
    if program in _ABBREVIATING_PROGRAMS and len(name) >= _MIN_ABBREVIATION_LENGTH:
        candidates = {option for spelling, option in syntax.items() if spelling.startswith(name)}
        if len(candidates) == 1:
            return candidates.pop()
    return _OptionSyntax((name,))


@lru_cache(maxsize=4096)
def _get_syntax(path: tuple[str, ...]) -> dict[str, _OptionSyntax]:
    """Map each spelling that is valid after the words of `path` to its option."""
    path = (_SYNTAX_SOURCE_BY_PROGRAM.get(path[0], path[0]), *path[1:])
    syntax: dict[str, _OptionSyntax] = {}
    for length in range(1, len(path) + 1):
        for entry in _SPECIFICATIONS.get(path[:length], ()):
            if entry[0] != "^" or length == len(path):
                spelling_list, _, expansion = entry.strip("^=").partition(":")
                spellings = spelling_list.split(",")
                names = tuple(expansion.split("+")) if expansion else (spellings[-1],)
                syntax |= dict.fromkeys(spellings, _OptionSyntax(names, entry[-1] == "="))
    return syntax
