"""Compares a failed command with a later one, word by word."""

import re
from collections import Counter
from difflib import SequenceMatcher

from msgspec import Struct

from graphsvc.analysis.actions import classify_command
from graphsvc.analysis.shell.bash_parser import parse_bash
from graphsvc.analysis.shell.splitting import split_line
from graphsvc.domain.shells import Shell
from graphsvc.domain.steps import Command

MIN_SPELLING_SIMILARITY = 0.8

_LAUNCH_VERBS = ("exec", "run", "dlx", "tool", "x")
_PROGRAM_VARIANT = re.compile(r"^.*[/\\]|(?<![\d.])[\d.]*(?:\.(?:cmd|exe|bat))?$")


class Difference(Struct, frozen=True):
    """Sorted words, including assignments and wrappers."""

    removed: tuple[str, ...]
    added: tuple[str, ...]


def parse_command(text: str, shell: Shell) -> Command | None:
    """Return the outermost command of `text`, or None if `text` has a syntax error or several statements."""
    if shell is Shell.POSIX and parse_bash(text.encode(errors="replace")).has_error:
        return None
    commands = [command for command in split_line(text, shell) if command.operator != "$"]
    return commands[0] if len(commands) == 1 else None


def compute_difference(before: Command, after: Command) -> Difference:
    before_words, after_words = (Counter((*command.prefix, *command.words)) for command in (before, after))
    return Difference(
        tuple(sorted((before_words - after_words).elements())), tuple(sorted((after_words - before_words).elements()))
    )


def is_respelling(word: str, other_word: str, min_similarity: float = MIN_SPELLING_SIMILARITY) -> bool:
    return SequenceMatcher(None, word, other_word).ratio() >= min_similarity


def is_launcher_change(failed: Command, succeeded: Command) -> bool:
    """Whether `succeeded` is `failed` with another variant of its program, or without a launcher before it."""
    if len(succeeded.words) > 1 and failed.words[1:] == succeeded.words:
        return True
    program, other_program = failed.words[0], succeeded.words[0]
    if program == other_program or failed.words[1:] != succeeded.words[1:]:
        return False
    return _PROGRAM_VARIANT.sub("", program) == _PROGRAM_VARIANT.sub("", other_program)


def has_same_intent(failed: Command, succeeded: Command) -> bool:
    """Whether both run the same action, apart from its launcher, its spelling, or an equivalent program."""
    if is_launcher_change(failed, succeeded):
        return True
    failed_action, succeeded_action = classify_command(failed)[0], classify_command(succeeded)[0]
    program, _, subcommand = failed_action.partition(" ")
    other_program, _, other_subcommand = succeeded_action.partition(" ")
    if program == other_program:
        return is_respelling(subcommand, other_subcommand) and not (
            re.fullmatch(rf"(?:un|de|dis|re){re.escape(subcommand)}", other_subcommand)
            or re.fullmatch(rf"(?:un|de|dis|re){re.escape(other_subcommand)}", subcommand)
        )
    is_launched = succeeded.words[-len(failed.words) :] == failed.words and other_subcommand.startswith(_LAUNCH_VERBS)
    return is_launched or other_program == f"g{program}" or (bool(subcommand) and subcommand == other_subcommand)
