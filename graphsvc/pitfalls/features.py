"""Extracts the features of a command that could cause it to fail."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from graphsvc.analysis.shell.wrappers import VALUED_OPTIONS
from graphsvc.domain.steps import Command
from graphsvc.pitfalls.models import Feature, FeatureKind

MAX_WORDS = 40
MAX_WORD_LENGTH = 100
OPTION_PATTERN, URL_QUERY, BRACKETS = "a pattern in an option", "`?` in a URL", "`[…]`"

QUOTED_BACKTICKS = "a backtick in double quotes"

_SWITCHES = ("--all", "--no-", "--quiet", "--verbose", "--dry-run")
_FLAG = re.compile(r"--?[A-Za-z][\w.-]{0,40}")
_BUNDLE = re.compile(r"-[A-Za-z]{2,4}")
_NAME = re.compile(r"[A-Za-z][\w.:-]{0,40}")
_QUERY = re.compile(r"\?\w+=")
_LEADING_SYMBOL = re.compile(r"(?<!\S)([=!^@#%])\S")
_QUOTED = re.compile(r"""'[^']*'|"(?:[^"\\]|\\.)*"|\\.""", re.DOTALL)
_ENVIRONMENT_LOADERS = ("source", ".", "eval", "nvm", "conda", "fnm", "pyenv", "asdf")
_IDENTIFIER = re.compile(r"\d+|[$<{].*")


def extract_features(action: str, command: Command) -> dict[Feature, str]:
    """Map each feature to the word of `command` that it comes from."""
    return dict([*iterate_shell_features(command), *iterate_action_features(action, command)])


def iterate_shell_features(command: Command) -> Iterator[tuple[Feature, str]]:
    """Yield the features that the shell interprets, which do not depend on the action."""
    runner = ""
    for program in () if has_custom_search_path(command) else (*command.wrappers, command.words[0]):
        yield ("", FeatureKind.PROGRAM, runner + program), program
        if runner and (runner.rstrip(), program) in pairwise((*command.prefix, command.words[0])):
            yield (runner.rstrip(), FeatureKind.SUBCOMMAND, program), program
        runner = f"{program} "
    for glob in () if _has_literal_symbols(command) else command.globs:
        if shape := classify_glob(glob):
            yield ("", FeatureKind.GLOB, shape), glob


def iterate_action_features(action: str, command: Command) -> Iterator[tuple[Feature, str]]:
    action = normalize_action(action)
    yield (action, FeatureKind.ACTION, ""), action.rpartition(" ")[2]
    if " " in action:
        program, subcommand = action.split()[:2]
        yield (program, FeatureKind.SUBCOMMAND, subcommand), subcommand
    for name in command.variables:
        yield (action, FeatureKind.VARIABLE, name), name
    for name in command.wrappers:
        yield (action, FeatureKind.WRAPPER, name), name
    subcommands, flag, operands = action.split()[1:], "", 0
    for word in command.words[1:MAX_WORDS]:
        if word == "--":
            break
        name, has_value, value = word.partition("=")
        if word[:1] == "-" and _FLAG.fullmatch(name):
            yield from _iterate_flag_features(action, name, value)
            flag = "" if has_value else name
        elif word in subcommands:
            subcommands.remove(word)
        else:
            yield from _iterate_operand_features(action, word, flag)
            if not _is_valued_option(flag) and (operands := operands + 1) <= 4:
                yield (action, FeatureKind.OPERAND_COUNT, str(operands)), word
            flag = ""


def extract_syntax_features(commands: Sequence[Command]) -> frozenset[Feature]:
    """Return the constructs that shells disagree about in `commands`, which are those of one line."""
    constructs: set[str] = set()
    for command in commands:
        if command.operator in ("&&", "||"):
            constructs.add(f"`{command.operator}`")
        elif command.operator == "$" and any(f"`{command.text}" in outer.text for outer in commands):
            constructs.add(QUOTED_BACKTICKS)
        is_exempt = _has_literal_symbols(command) or command.text.startswith(("[[", "(("))
        if not is_exempt and _LEADING_SYMBOL.search(command.text):
            for symbol in _LEADING_SYMBOL.findall(_QUOTED.sub("x", command.text)):
                constructs.add(f"an unquoted word that starts with `{symbol}`")
    return frozenset(("", FeatureKind.SYNTAX, construct) for construct in constructs)


def get_syntax_text(feature: Feature) -> str:
    """Return the operator or symbol of a `SYNTAX` feature."""
    return "`" if feature[2] == QUOTED_BACKTICKS else feature[2].split("`")[1]


def is_environment_loader(command: Command) -> bool:
    """Whether `command` may change which programs the later commands of its line find."""
    # zsh ties the array `path` to `PATH`.
    return command.words[0] in _ENVIRONMENT_LOADERS or command.words in (("declare", "path"), ("declare", "path+"))


def has_custom_search_path(command: Command) -> bool:
    """Whether the line sets `PATH` for `command`, or for the shell that runs it as an inline script."""
    return "PATH" in command.variables or any(word.upper().startswith(("PATH=", "PATH+=")) for word in command.prefix)


def _has_literal_symbols(command: Command) -> bool:
    """Whether `command` is in a script for a shell that, unlike zsh, passes on an unmatched glob or a leading `=`."""
    return command.inline_shell in ("sh", "bash", "dash", "ksh")


def normalize_action(action: str) -> str:
    """Drop the collection from an `api` action, because a wrong path or flag is wrong for every collection."""
    program, _, rest = action.partition(" ")
    return f"{program} api" if rest.startswith("api ") else action


def classify_glob(glob: str) -> str | None:
    """Return the shape of `glob` if patterns of that shape are rarely meant for the shell."""
    if glob.startswith("-"):
        return OPTION_PATTERN
    return URL_QUERY if _QUERY.search(glob) else BRACKETS if "[" in glob and "*" not in glob else None


def _is_valued_option(flag: str) -> bool:
    return flag in VALUED_OPTIONS or (flag.startswith("--") and not flag.startswith(_SWITCHES))


def _iterate_flag_features(action: str, flag: str, value: str) -> Iterator[tuple[Feature, str]]:
    yield (action, FeatureKind.FLAG, flag), flag
    if _BUNDLE.fullmatch(flag):
        yield from (((action, FeatureKind.FLAG, f"-{letter}"), f"-{letter}") for letter in flag[1:])
    yield from _iterate_value_features(action, flag, value)


def _iterate_value_features(action: str, flag: str, value: str) -> Iterator[tuple[Feature, str]]:
    if flag and value:
        items = value.split(",")[:MAX_WORDS]
        yield from (((action, FeatureKind.VALUE, f"{flag} {item}"), item) for item in items if _NAME.fullmatch(item))


def _iterate_operand_features(action: str, word: str, flag: str) -> Iterator[tuple[Feature, str]]:
    if " " in word or "\n" in word:
        return
    if flag and not word:
        yield (action, FeatureKind.VALUE, f"{flag} ''"), word
    yield from _iterate_value_features(action, flag, word)
    if len(word) <= MAX_WORD_LENGTH:
        yield (action, FeatureKind.OPERAND, word.removeprefix("./").rstrip("./") or word), word
        if "/" in word:
            parts = ["N" if _IDENTIFIER.fullmatch(part) else part for part in word.partition("?")[0].split("/")[-4:]]
            if "N" in parts:
                yield (action, FeatureKind.PATH, "/".join(parts)), word
