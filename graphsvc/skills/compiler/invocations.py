"""Parses a step into keyed arguments, so that it can be compared with the same step of other runs."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from msgspec import Struct

from graphsvc.analysis.actions import ACTION_ALIASES, FILE_PROGRAMS
from graphsvc.analysis.lookup_tables import get_word_set
from graphsvc.analysis.shell.splitting import UNKNOWN_TEXT
from graphsvc.analysis.shell.wrappers import ASSIGNMENT, get_directory_option, get_program_name
from graphsvc.domain.steps import Command, Step
from graphsvc.skills.compiler.expansions import mark_expansions


class Key(NamedTuple):
    """Identifies an argument within a command."""

    option: str
    """Empty for an argument that is not an option."""
    separator: str
    """What precedes an option's value: a space, `=`, `:`, or a field name as in `-f title=`. Empty for a switch.

    If there is no `option`, the role of the argument."""

    @property
    def is_switch(self) -> bool:
        return not self.separator

    @property
    def is_head(self) -> bool:
        """Whether this is one of the words up to the last subcommand: assignments, wrappers and the program."""
        return not self.option and self.separator.isdigit()


OPERANDS, TRAILING_OPERANDS = Key("", "operands"), Key("--", "operands")
DIRECTORY, OUTPUT_FILE, APPENDED_FILE, INPUT_FILE, INPUT_TEXT = CONTEXT_KEYS = tuple(
    Key("", role) for role in ("directory", "output", "log", "input-file", "input")
)
"""The working directory and the redirections, which are not words of the command."""

_OPTION = re.compile(r"--?[A-Za-z][\w.-]*")
_OPTION_WITH_VALUE = re.compile(rf"({_OPTION.pattern})([=:])(.*)", re.DOTALL)
_FIELD_NAME = re.compile(r"[A-Za-z_][\w\[\]]*=")
_KNOWN_SWITCHES = get_word_set("shell", "switches")


class Invocation(Struct, frozen=True):
    """One step of one run."""

    step: Step
    head: tuple[str | None, ...]
    """The words up to the last subcommand, with None for each that is a value. Empty for a tool other than a shell."""
    arguments: dict[Key, tuple[str, ...]]
    """The values of every argument in source order, starting with the words of `head`."""
    has_interleaved_options: bool = False
    """Whether `arguments` loses the order of the words, as for `--skip a --take b --skip c`."""
    root_id: str = ""
    output: str = ""
    unsupported_construct: str = ""
    """What the step did that a script cannot reproduce, as a verb phrase."""


def find_switches(steps: Iterable[Step]) -> frozenset[str]:
    """Return the options that take no value: those that some step has last, or before another option."""
    lines = ((*step.command.words, "--") for step in steps if step.command)
    return frozenset(
        word
        for line in lines
        for word, next_word in pairwise(line)
        if _is_option(next_word) or line[0] in FILE_PROGRAMS
    )


def parse_invocation(
    step: Step, switches: frozenset[str], pipe_source: Command | None = None, *, is_positional: bool = False
) -> Invocation:
    """Parse `step`, whose input is the output of `pipe_source`. With `is_positional`, options count as operands."""
    if not (command := step.command):
        return Invocation(step, (), {Key(name, "="): (value,) for name, value in step.arguments})
    words = [mark_expansions(word, step) for word in command.words]
    if get_directory_option(words):
        del words[1:3]
    head_length = _count_head_words(step.action, words)
    head = [*(mark_expansions(word, step) for word in command.prefix), *words[:head_length]]
    parts = [(Key("", str(index)), (word,)) for index, word in enumerate(head)]
    tail = words[head_length:]
    keyed_tail = [(OPERANDS, tuple(tail))] if is_positional and tail else list(_split_arguments(tail, switches))
    arguments: dict[Key, tuple[str, ...]] = {}
    for key, values in (*parts, *keyed_tail):
        arguments[key] = (*arguments.get(key, ()), *values)
    is_interleaved = len(parts) + len(list(groupby(key for key, _ in keyed_tail))) > len(arguments)
    context = {DIRECTORY: step.directory} | _get_redirections(command, pipe_source)
    arguments |= {
        key: (mark_expansions(value, step, is_word=key != INPUT_TEXT),) for key, value in context.items() if value
    }
    return Invocation(step, _mask_head_values(head, len(command.prefix), step), arguments, is_interleaved)


def _is_option(word: str) -> bool:
    """A single dash is a value: standard input."""
    return word.startswith("-") and word != "-"


def _mask_head_values(head: Sequence[str], program_index: int, step: Step) -> tuple[str | None, ...]:
    """Keep the program, its wrappers, its subcommands and the names of options and variables. Mask the rest."""
    names = {*step.action.split(), *(step.command.wrappers if step.command else ())}

    def mask_word(index: int, word: str) -> str | None:
        if _is_option(word) or ASSIGNMENT.match(word):
            return word.partition("=")[0]
        return word if index == program_index or get_program_name(word) in names else None

    return tuple(mask_word(index, word) for index, word in enumerate(head))


def _get_redirections(command: Command, pipe_source: Command | None) -> dict[Key, str]:
    """A pipe from a plain `cat` or `echo` is equivalent to an input redirection. Any other gives `UNKNOWN_TEXT`."""
    redirections = {
        APPENDED_FILE if command.appends else OUTPUT_FILE: "".join(command.output_files[-1:]),
        INPUT_FILE: command.input_file,
        INPUT_TEXT: command.heredoc_text,
    }
    if not pipe_source:
        return redirections
    program, *operands = pipe_source.words
    is_plain = not pipe_source.globs and not any(map(_is_option, operands))
    if program == "cat" and is_plain and len(operands) == 1:
        return redirections | {INPUT_FILE: operands[0]}
    text = " ".join(operands) if program == "echo" and is_plain else ""
    return redirections | {INPUT_TEXT: text or (program == "cat" and pipe_source.heredoc_text) or UNKNOWN_TEXT}


def _count_head_words(action: str, words: Sequence[str]) -> int:
    """Count the `words` up to the last word of `action`. A script matches by its file name; an API path never does."""
    names = [get_program_name(word) for word in words]
    program, *subcommands = action.split()
    # In `python -m pytest` and `bash deploy.sh`, the action's program is not the first word.
    count = names.index(program) + 1 if program in names and not names[0].startswith(program) else 1
    for subcommand in subcommands:
        if subcommand in (candidates := words if "api" in words[:count] else names)[count:]:
            count = candidates.index(subcommand, count) + 1
    return count + (count < len(words) and ACTION_ALIASES.get(" ".join(words[: count + 1])) == action)


def _split_arguments(words: list[str], switches: frozenset[str]) -> Iterator[tuple[Key, tuple[str, ...]]]:
    while words:
        word = words.pop(0)
        if word == "--" and words:
            yield TRAILING_OPERANDS, tuple(words)
            return
        if match := _OPTION_WITH_VALUE.fullmatch(word):
            yield Key(match[1], match[2]), (match[3],)
        elif not _OPTION.fullmatch(word):
            yield OPERANDS, (word,)
        elif word in switches | _KNOWN_SWITCHES or word.startswith("--no-") or not words or _is_option(words[0]):
            yield Key(word, ""), ()
        else:
            field_name = match[0] if (match := _FIELD_NAME.match(words[0])) else ""
            yield Key(word, f" {field_name}"), (words.pop(0).removeprefix(field_name),)
