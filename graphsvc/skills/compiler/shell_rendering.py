"""Renders a step for Bash and for a reader. In Bash, text from a log is single-quoted and a value is a variable."""

import re
from collections.abc import Callable
from itertools import takewhile

from graphsvc.analysis.shell.wrappers import ASSIGNMENT
from graphsvc.domain.shells import Shell
from graphsvc.skills.compiler.expansions import HOME, STAR, remove_markers
from graphsvc.skills.compiler.invocations import (
    APPENDED_FILE,
    CONTEXT_KEYS,
    DIRECTORY,
    INPUT_FILE,
    INPUT_TEXT,
    OUTPUT_FILE,
    TRAILING_OPERANDS,
)
from graphsvc.skills.compiler.templates import Argument, Placeholder, StepTemplate, Word

_UNQUOTED_WORD = re.compile(r"(?!(?:do|done|then|else|fi|esac)$)[\w@%+=:./-]+", re.ASCII)
_UNQUOTED_WINDOWS_WORD = re.compile(rf"[\w@%+=:./\\,*{HOME}{STAR}-]+", re.ASCII)
_MARKER = re.compile(f"({HOME}/?|{STAR})")
_OPERATORS = {TRAILING_OPERANDS: "-- ", OUTPUT_FILE: "> ", APPENDED_FILE: ">> ", INPUT_FILE: "< ", INPUT_TEXT: "<<< "}


def get_variable(parameter_name: str) -> str:
    return "p_" + parameter_name.replace("-", "_")


def quote_text(text: str) -> str:
    """Unlike `shlex.quote`, this also quotes the keywords and commas that ShellCheck reports."""
    return text if _UNQUOTED_WORD.fullmatch(text) else "'" + text.replace("'", "'\\''") + "'"


def render_word(word: Word) -> str:
    parts = (_render_literal(part, '"$HOME"') if isinstance(part, str) else render_reference(part) for part in word)
    return "".join(parts) or "''"


def render_reference(placeholder: Placeholder, *, is_list: bool = False) -> str:
    return f'"${{{get_variable(placeholder.name)}{"[@]" * is_list}}}"'


def render_argument(argument: Argument, value: str = "") -> str:
    """Render `argument` as Bash words. `value` replaces the reference to its parameter."""
    option, separator = argument.key
    if argument.key.is_switch:
        return quote_text(option)
    values = list(map(render_word, argument.words))
    if argument.parameter:
        values = [value or render_reference(argument.parameter, is_list=argument.is_list)]
    if not option or argument.key == TRAILING_OPERANDS:
        return " ".join(filter(None, (option, *values)))
    prefix = " ".join(_render_literal(word, "") for word in (option + separator).split(" "))
    return " ".join(prefix + rendered for rendered in values)


def format_step(
    step: StepTemplate, *, is_complete: bool = False, brackets: str = "<>", sanitize: Callable[[str], str] = str
) -> str:
    """Return the usual form of `step` as a person would type it, with each parameter's name in `brackets`.

    With `is_complete`, rare options are included. `sanitize` is applied to all text that comes from a log."""

    def format_word(word: Word, prefix: str = "") -> str:
        parts = (
            sanitize(_format_literal(part, step, starts_word=part is word[0] and not prefix.strip()))
            if isinstance(part, str)
            else part.name.join(brackets)
            for part in word
        )
        return "".join(parts) or "''"

    def format_argument(argument: Argument) -> str:
        option, separator = argument.key
        words = [(argument.default or argument.parameter,)] if argument.parameter else argument.words
        if argument.key.is_switch:
            return sanitize(option)
        if option and argument.key != TRAILING_OPERANDS:
            text = " ".join(sanitize(option) + separator + format_word(word, separator) for word in words)
        else:
            text = _OPERATORS.get(argument.key, "") + " ".join(map(format_word, words))
        return text

    arguments = [argument for argument in step.arguments if is_complete or argument.is_usual]
    arguments.sort(key=lambda argument: argument.key in CONTEXT_KEYS)
    words = [format_argument(argument) for argument in arguments if argument.key != DIRECTORY]
    separator = " &&"
    if step.shell is Shell.POWERSHELL:
        words, separator = _convert_to_powershell(words), ";"
    directory = (f"cd {format_argument(argument)}{separator}" for argument in arguments if argument.key == DIRECTORY)
    prefix = ["|"] if step.is_piped else [] if step.head else [sanitize(step.label)]
    return " ".join([*prefix, *directory, *words])


def _format_literal(text: str, step: StepTemplate, *, starts_word: bool) -> str:
    if step.shell is Shell.POSIX:
        is_tilde_expanded = starts_word and text.rfind(HOME) == 0
        return _render_literal(text, "~" if is_tilde_expanded else '"$HOME"') if step.head else text
    if _UNQUOTED_WINDOWS_WORD.fullmatch(text):
        return remove_markers(text)
    return remove_markers(f'"{text}"' if step.shell is Shell.CMD else "'" + text.replace("'", "''") + "'")


def _convert_to_powershell(words: list[str]) -> list[str]:
    """Make statements of the leading assignments in `words`. A quoted program needs the call operator."""
    variables = [word.split("=", 1) for word in takewhile(ASSIGNMENT.match, words)]
    command = words[len(variables) :]
    statements = [f"$env:{name}={value if value[:1] == "'" else f"'{value}'"};" for name, value in variables]
    return [*statements, *["&"] * "".join(command[:1]).startswith("'"), *command]


def _render_literal(text: str, home: str) -> str:
    """The slash after `home` stays unquoted, since Bash does not expand the tilde of `~'/a b'`."""
    markers = {HOME: home, f"{HOME}/": f"{home}/", STAR: "*"}
    return "".join(markers.get(part) or quote_text(part) for part in _MARKER.split(text) if part)
