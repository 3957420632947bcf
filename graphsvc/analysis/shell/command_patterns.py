"""Decides whether words in a rule name a command, and whether a normalized command matches them."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache

from graphsvc.analysis.actions import PROGRAMS_WITHOUT_SUBCOMMANDS, classify_command
from graphsvc.analysis.lookup_tables import COMMAND_SYNTAX, get_phrases, get_word_set
from graphsvc.analysis.shell.database_clients import STATEMENT_KEYWORDS, get_statements
from graphsvc.analysis.shell.normalization import NormalizedCommand, normalize_command
from graphsvc.analysis.shell.options import KNOWN_PATHS, VERBS, parse_arguments
from graphsvc.analysis.shell.splitting import split_line
from graphsvc.analysis.shell.windows.cmdlets import is_listed_cmdlet
from graphsvc.analysis.text_normalization import stem_word
from graphsvc.domain.steps import Command, StepKind

_PROGRAMS = {name: frozenset(names.split()) for name, names in COMMAND_SYNTAX["programs"].items()}
_KNOWN_PROGRAMS = _PROGRAMS["known"] | {path[0] for path in KNOWN_PATHS} - {"eval", "trap", "parallel"}
_TASKS = {stem_word(task) for task in COMMAND_SYNTAX["tasks"]}
_TASK_BY_PROGRAM = {name: stem_word(task) for task, names in COMMAND_SYNTAX["tasks"].items() for name in names.split()}
_READ_ONLY_ACTIONS = frozenset(get_phrases("shell", "read_local_actions"))
_FUNCTION_WORDS = get_word_set("english", "stop_words") - VERBS - _KNOWN_PROGRAMS
_PLACEHOLDER = re.compile(r"<[\w -]+>|(?<!\S)(?:\.\.\.|…)(?!\S)")
_SHELL_SYNTAX = re.compile(r"(?:^| )--?[A-Za-z]|^\.[/\\]\w|^\S*/bin/|^\S+\.(?:sh|ps1)\b|^[A-Z_]+=")
_NAME_PARTS = re.compile(r"[^\W_]+")
_ANY_COMMAND = ""

type Words = tuple[str, ...]


def is_command_name(rule_words: Words, *, is_quoted: bool, follows_run: bool) -> bool:
    """Return False for prose and for source code, such as `var` or "mocks in unit tests"."""
    first_word, *other_words = rule_words
    if not is_quoted and (not _FUNCTION_WORDS.isdisjoint(map(str.lower, other_words)) or first_word in _FUNCTION_WORDS):
        return False
    if first_word.lower() in STATEMENT_KEYWORDS and first_word.isupper():
        return True
    if compile_pattern(rule_words) is None:
        return False
    if is_listed_cmdlet(first_word):
        return True
    if _SHELL_SYNTAX.search(" ".join(rule_words)) or (follows_run and (is_quoted or not other_words)):
        return True
    has_subcommand = bool(other_words) and (other_words[0] in VERBS or rule_words[:2] in KNOWN_PATHS)
    if first_word in _KNOWN_PROGRAMS:
        return is_quoted or follows_run or has_subcommand or not other_words or other_words[0] in _KNOWN_PROGRAMS
    return has_subcommand and (is_quoted or (follows_run and _get_stem(other_words[0]) != "test"))


def is_task_name(rule_words: Words) -> bool:
    """Return whether `rule_words` are a generic task, such as "lint", that several programs perform."""
    return len(rule_words) == 1 and _get_stem(rule_words[0]) in _TASKS


class CommandPattern:
    """Matches the commands that the words of a rule refer to, in any spelling of their options."""

    def __init__(self, rule_words: Words, commands: Sequence[NormalizedCommand]) -> None:
        self._words = rule_words
        self._command = commands[-1] if commands else None
        self._wrappers = {command.program for command in commands[:-1]} - _PROGRAMS["launchers"] - {"python", "bash"}
        self._assignments = {assignment for command in commands for assignment in command.assignments}
        self._statement = [word.lower() for word in rule_words] if rule_words[0].lower() in STATEMENT_KEYWORDS else []

    def get_index_keys(self) -> set[str]:
        """Return keys of which `_get_lookup_keys` gives at least one for any matching command."""
        if not self._command or self._statement:
            return {_ANY_COMMAND}
        return {self._command.program, _get_stem(self._words[0])}

    def matches(self, actual: NormalizedCommand, wrappers: Words) -> bool:
        """`wrappers` are the programs and assignments under which the `actual` command runs."""
        expected = self._command
        if actual.is_dry_run and not (expected and expected.is_dry_run):
            return False
        if self._statement and any(
            _starts_with(statement.lower().split(), self._statement) for statement in get_statements(actual)
        ):
            return True
        if not expected:
            return self._matches_fragment(actual, self._words)
        if expected.program == actual.program:
            has_context = (self._wrappers | self._assignments).issubset((*wrappers, *actual.assignments))
            return has_context and _matches_arguments(expected, actual)
        # A rule can omit the program, as in "lint" or "push --force".
        if (
            expected.program in _KNOWN_PROGRAMS
            or is_listed_cmdlet(expected.program)
            or self._wrappers
            or actual.program == "test"
        ):
            return False
        return _get_stem(self._words[0]) in _get_task_names(actual) and self._matches_fragment(actual, self._words[1:])

    def _matches_fragment(self, actual: NormalizedCommand, fragment: Words) -> bool:
        subcommands = actual.operands[: _count_subcommands(actual)]
        path, options, _, _ = parse_arguments(actual.program, (*subcommands, *fragment))
        operands = {_get_stem(word) for word in (*actual.operands, *actual.assignments)}
        has_operands = all(_get_stem(word) in operands for word in path[1 + len(subcommands) :])
        return has_operands and all(_has_option(actual, *option) for option in options)


class PatternIndex:
    """Finds the patterns that match a command, without testing every pattern."""

    def __init__(self, names: Iterable[Words]) -> None:
        self._by_key: dict[str, dict[Words, CommandPattern]] = defaultdict(dict)
        for rule_words in names:
            if pattern := compile_pattern(rule_words):
                for key in pattern.get_index_keys():
                    self._by_key[key][rule_words] = pattern

    def find_matches(self, command: NormalizedCommand, wrappers: Words = ()) -> list[tuple[Words, bool]]:
        """Return the rule words of each match in `command` or nested in it, and whether it is only a fallback."""
        candidates: dict[Words, CommandPattern] = {}
        for key in self._by_key.keys() & _get_lookup_keys(command):
            candidates |= self._by_key[key]
        matches = [(name, False) for name in sorted(candidates) if candidates[name].matches(command, wrappers)]
        for child in command.children:
            matches += self.find_matches(child, (*wrappers, command.program, *command.assignments))
        return [(name, is_fallback or command.is_fallback) for name, is_fallback in dict.fromkeys(matches)]


def _get_lookup_keys(command: NormalizedCommand) -> set[str]:
    return {_ANY_COMMAND, command.program, *_get_task_names(command)}


@lru_cache(maxsize=4096)
def compile_pattern(rule_words: Words) -> CommandPattern | None:
    """Return None unless `rule_words` are one command, or only options or assignments."""
    text = _PLACEHOLDER.sub("", " ".join(rule_words)).strip()
    if not text:
        return None
    if text[0] == "-" or all("=" in word for word in rule_words):
        return CommandPattern(tuple(text.split()), ())
    commands = [command for command in split_line(text) if command.operator != "$"]
    if len(commands) != 1:
        return None
    return CommandPattern(tuple(text.split()), list(normalize_command(commands[0]).walk()))


def _matches_arguments(expected: NormalizedCommand, actual: NormalizedCommand) -> bool:
    # The shell's `test` is not the task of that name.
    if expected.program == "test" or not all(_has_option(actual, *option) for option in expected.options):
        return False
    attached_values = {value for name, value in expected.ambiguous_options if (name, value) in actual.options}
    expected_operands = [_normalize_operand(word) for word in expected.operands if word not in attached_values]
    possible_values = {value for _, value in (*actual.ambiguous_options, *expected.ambiguous_options)}
    subcommands = [word for word in expected.operands[: _count_subcommands(expected)] if word not in possible_values]
    operands = [word for word in actual.operands if word not in possible_values]
    if not _starts_with(operands, subcommands):
        return False
    # `git stash list` is not `git stash`.
    is_read_only_subcommand = " ".join((actual.program, *operands[: len(subcommands) + 1])) in _READ_ONLY_ACTIONS
    if subcommands and len(operands) > len(subcommands) and is_read_only_subcommand:
        return False
    return set(map(_normalize_operand, actual.operands)).issuperset(expected_operands)


def _has_option(command: NormalizedCommand, name: str, value: str) -> bool:
    return (name, value) in (*command.options, *command.ambiguous_options) if value else command.has_option(name)


def _starts_with(sequence: Sequence[str], prefix: Sequence[str]) -> bool:
    return list(sequence[: len(prefix)]) == list(prefix)


def _normalize_operand(word: str) -> str:
    return posixpath.normpath(word) if "/" in word else word


def _count_subcommands(command: NormalizedCommand) -> int:
    if is_listed_cmdlet(command.program):
        return 0
    if command.program in PROGRAMS_WITHOUT_SUBCOMMANDS or command.program in _PROGRAMS["no_subcommands"]:
        return 0
    return _describe_operands(command.program, command.operands[:3])[0].count(" ")


@lru_cache(maxsize=4096)
def _describe_operands(program: str, operands: Words) -> tuple[str, StepKind]:
    return classify_command(Command((program, *operands), ""))


def _get_task_names(command: NormalizedCommand) -> frozenset[str]:
    if command.program in _PROGRAMS["no_subcommands"]:
        return _split_action(" ".join((command.program, *command.operands)))
    action, purpose = _describe_operands(command.program, command.operands[:3])
    if command.program == "git" and command.operands[:1] not in (("subtree",), ("lfs",)):
        # A second word is a name, as in `git branch deploy`.
        action = " ".join(action.split()[:2])
    return frozenset() if purpose is StepKind.EDIT else _split_action(action)


@lru_cache(maxsize=4096)
def _split_action(action: str) -> frozenset[str]:
    names = [*action.split(), *_NAME_PARTS.findall(action), action.replace(" ", "-")]
    return frozenset([*map(_get_stem, names), *(_TASK_BY_PROGRAM[name] for name in names if name in _TASK_BY_PROGRAM)])


def _get_stem(word: str) -> str:
    return stem_word(word.lower()) if word.isalpha() else word
