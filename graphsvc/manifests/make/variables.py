"""Stores and expands make variables and function calls. No command is run: its output is treated as empty."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from graphsvc.manifests.make.text_functions import (
    TEXT_FUNCTIONS,
    find_closing_bracket,
    partition_outside_references,
    substitute_pattern,
)
from graphsvc.manifests.make.working_directory import WorkingDirectory

MAX_DEPTH = 100
MAX_CHARACTERS = 50_000_000
_CHARACTERS_PER_STEP = 50

_FUNCTION = re.compile(r"([a-z-]+)[ \t\n]+(.*)", re.S)
_NO_OUTPUT_FUNCTIONS = frozenset({"info", "warning", "error", "file", "guile"})
_DEFAULT_VARIABLES = {"MAKE": "make", "MAKE_VERSION": "4.3", "SHELL": "/bin/sh", "CC": "cc", "CXX": "g++", "AR": "ar"}


class MakeError(Exception):
    """A Makefile error with no location. The caller that knows the line converts it to a ManifestError."""


class _Variable(NamedTuple):
    value: str
    is_recursive: bool = False
    origin: str = "file"


class Variables:
    """The variables of one Makefile. `evaluate` is the reader's callback for `$(eval ...)`."""

    def __init__(self, directory: WorkingDirectory, evaluate: Callable[[str], None]) -> None:
        self._directory = directory
        self._evaluate = evaluate
        self._values = {name: _Variable(value, origin="default") for name, value in _DEFAULT_VARIABLES.items()}
        self._values |= dict.fromkeys(("CURDIR", "PWD"), _Variable(directory.absolute_path))
        self._values |= {"HOME": _Variable("~", origin="environment"), "MAKELEVEL": _Variable("0")}
        self._depth = 0
        self._consumed_characters = 0
        self._call_argument_count = 0
        self._functions: dict[str, tuple[int, Callable[..., str]]] = TEXT_FUNCTIONS | {
            "wildcard": (
                1,
                lambda text: " ".join(name for word in text.split() for name in directory.expand_wildcard(word)),
            ),
            "abspath": (1, lambda text: " ".join(map(directory.to_absolute_path, text.split()))),
            "realpath": (
                1,
                lambda text: " ".join(map(directory.to_absolute_path, filter(directory.has_file, text.split()))),
            ),
            "value": (1, self.get_raw_value),
            "origin": (1, lambda name: self._values[name].origin if name in self._values else "undefined"),
            "flavor": (1, self._get_flavor),
            "shell": (1, self._simulate_shell),
            "eval": (1, lambda text: self._evaluate(text) or ""),
        }

    def assign(self, name: str, operator: str, value: str, *, is_override: bool = False) -> None:
        previous = self._values.get(name)
        if previous and (operator == "?=" or (previous.origin == "override" and not is_override)):
            return
        is_recursive = previous.is_recursive if previous and operator == "+=" else operator in ("=", "?=", "+=")
        if not is_recursive:
            value = self._simulate_shell(value) if operator == "!=" else self.expand(value)
        if previous and previous.value and operator == "+=":
            value = f"{previous.value} {value}"
        self._values[name] = _Variable(value, is_recursive, "override" if is_override else "file")

    def remove_variable(self, name: str) -> None:
        self._values.pop(name, None)

    def get_raw_value(self, name: str) -> str:
        return self._values[name].value if name in self._values else ""

    def expand(self, text: str) -> str:
        pieces, offset = [], 0
        with self.enter_nested_level():
            while (dollar_offset := text.find("$", offset)) >= 0:
                pieces.append(text[offset:dollar_offset])
                next_character, offset = text[dollar_offset + 1 : dollar_offset + 2], dollar_offset + 2
                if next_character in ("(", "{"):
                    if (end := find_closing_bracket(text, dollar_offset + 1)) < 0:
                        raise MakeError("a variable reference is never closed")
                    pieces.append(self._expand_reference(text[offset:end], next_character))
                    offset = end + 1
                else:
                    pieces.append("$" if next_character in ("$", "") else self._expand_variable(next_character))
                self.consume_budget(len(pieces[-1]))
        return "".join(pieces) + text[offset:]

    def consume_budget(self, character_count: int) -> None:
        """Charge one step and `character_count` against `MAX_CHARACTERS`, which bounds the time and memory of
        expansion.
        """
        self._consumed_characters += character_count + _CHARACTERS_PER_STEP
        if self._consumed_characters > MAX_CHARACTERS:
            raise MakeError(f"variables expand to more than {MAX_CHARACTERS:,} characters")

    @contextmanager
    def enter_nested_level(self) -> Iterator[None]:
        if self._depth >= MAX_DEPTH:
            raise MakeError(f"variables or includes refer to one another more than {MAX_DEPTH} deep")
        self._depth += 1
        yield
        self._depth -= 1

    @contextmanager
    def bind_temporarily(self, values: dict[str, str]) -> Iterator[None]:
        shadowed = {name: self._values[name] for name in values if name in self._values}
        self._values |= {name: _Variable(value, origin="automatic") for name, value in values.items()}
        yield
        for name in values:
            self.remove_variable(name)
        self._values |= shadowed

    def _expand_variable(self, name: str) -> str:
        variable = self._values.get(name, _Variable(""))
        self.consume_budget(len(variable.value))
        return self.expand(variable.value) if variable.is_recursive else variable.value

    def _expand_reference(self, body: str, bracket: str) -> str:
        """Expand the text inside `$(...)`: a function call, a substitution reference or a variable name."""
        if (call := _FUNCTION.fullmatch(body)) and (
            result := self._evaluate_function(call[1], call[2], bracket)
        ) is not None:
            return result
        body = self.expand(body)
        name, _, substitution = body.partition(":")
        old, equals, new = substitution.partition("=")
        if not equals:
            return self._expand_variable(body)
        pattern, replacement = (old, new) if "%" in old else (f"%{old}", f"%{new}")
        return self._apply_function(substitute_pattern, [pattern, replacement, self._expand_variable(name)])

    def _evaluate_function(self, name: str, text: str, bracket: str) -> str | None:
        """Return the result of the make function `name`, or None if there is no such function."""
        if name in self._functions:
            argument_count, function = self._functions[name]
            return self._apply_function(
                function, [self.expand(argument) for argument in _split_arguments(text, bracket, argument_count)]
            )
        match name:
            case "if":
                condition, then, otherwise = _split_arguments(text, bracket, 3)
                return self.expand(then if self.expand(condition.strip()).strip() else otherwise)
            case "or" | "and":
                for argument in _split_arguments(text, bracket):
                    if bool(value := self.expand(argument.strip())) == (name == "or"):
                        break
                return value
            case "foreach":
                return self._evaluate_foreach(*_split_arguments(text, bracket, 3))
            case "call":
                return self._evaluate_call(*map(self.expand, _split_arguments(text, bracket)))
        return "" if name in _NO_OUTPUT_FUNCTIONS else None

    def _apply_function(self, function: Callable[..., str], arguments: list[str]) -> str:
        # One call can repeat an argument for each character of the last one, so its size is checked in advance.
        if sum(map(len, arguments[:-1])) * len(arguments[-1]) > 20 * MAX_CHARACTERS:
            raise MakeError(f"variables expand to more than {MAX_CHARACTERS:,} characters")
        return function(*arguments)

    def _evaluate_foreach(self, name: str, words: str, body: str) -> str:
        name, results = self.expand(name).strip(), []
        for word in self.expand(words).split():
            self.consume_budget(len(body))
            with self.bind_temporarily({name: word}):
                results.append(self.expand(body))
        return " ".join(results)

    def _evaluate_call(self, name: str, *arguments: str) -> str:
        outer_count, self._call_argument_count = (
            self._call_argument_count,
            max(self._call_argument_count, len(arguments)),
        )
        values = [name.strip(), *arguments] + [""] * (outer_count - len(arguments))
        with self.bind_temporarily({str(index): value for index, value in enumerate(values)}):
            result = self._expand_variable(name.strip())
        self._call_argument_count = outer_count
        return result

    def _get_flavor(self, name: str) -> str:
        return "undefined" if name not in self._values else "recursive" if self._values[name].is_recursive else "simple"

    def _simulate_shell(self, command: str) -> str:
        """Return fixed outputs for `uname` and `pwd`, which conditionals often test, and an empty string otherwise."""
        if re.search(r"\buname( -s)?\s*($|2>|\|)", command):
            return "linux" if re.search(r"\btr\b|tolower", command) else "Linux"
        return self._directory.absolute_path if command.strip() == "pwd" else ""


def _split_arguments(text: str, bracket: str, argument_count: int = 0) -> list[str]:
    """Split `text` at top-level commas. With `argument_count`, return exactly that many: the last keeps further
    commas.
    """
    arguments: list[str] = []
    comma = ","
    while comma and len(arguments) + 1 != argument_count:
        argument, comma, text = partition_outside_references(text, ",", brackets=bracket)
        arguments.append(argument)
    return [*arguments, text, *[""] * argument_count][:argument_count] if argument_count else arguments
