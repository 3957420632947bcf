"""Parses a Makefile line by line, as GNU make does, because earlier variables determine what a line means."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass

from graphsvc.manifests.files import read_text
from graphsvc.manifests.located_documents import LocatedString
from graphsvc.manifests.make.rules import Rule, expand_file_names, split_rule
from graphsvc.manifests.make.text_functions import find_closing_bracket, partition_outside_references
from graphsvc.manifests.make.variables import MakeError, Variables
from graphsvc.manifests.make.working_directory import WorkingDirectory

_OPERATOR = r"(?::{1,3}|[+?!])?="
_MODIFIERS = re.compile(rf"(?:(?:export|override|private)\s+(?!\s|:|{_OPERATOR}))*")
_DIRECTIVE = re.compile(rf"(-?[a-z]+)(?:$|\s+(?!\s|{_OPERATOR})|(?=\())(.*)", re.S)
_DEFINE = re.compile(rf"(.*?)\s*({_OPERATOR})?\s*", re.S)
_CONDITIONAL_KEYWORDS = ("ifeq", "ifneq", "ifdef", "ifndef")


@dataclass
class _Conditional:
    """The state of one open `ifeq`, `ifneq`, `ifdef` or `ifndef` block."""

    opening_line: LocatedString
    is_active: bool
    is_branch_taken: bool


class MakefileReader:
    """Call `include` with the Makefile's name, then read `rules` and `variables`."""

    def __init__(self, directory: WorkingDirectory) -> None:
        self.variables = Variables(directory, self._evaluate)
        self.rules: list[Rule] = []
        self._directory = directory
        self._line = LocatedString.create("", "", 1)
        self._open_rule: Rule | None = None
        self._has_second_expansion = False

    def include(self, name: str) -> None:
        """Read the file `name`. A missing file is skipped, as it is often generated, and so is a .env file, which
        holds secrets.
        """
        path = self._directory.to_checkout_path(name)
        if path and ".env" not in posixpath.basename(path) and (text := read_text(self._directory.files, path)):
            self.variables.assign("MAKEFILE_LIST", "+=", name)
            with self.variables.enter_nested_level():
                self._read_lines(
                    LocatedString.create(line, path, line_number) for line_number, line in _iter_logical_lines(text)
                )

    def _evaluate(self, text: str) -> None:
        """Implement `$(eval text)`, attributing its rules to the calling line."""
        calling_line = self._line
        self._read_lines(calling_line.replace_value(line) for _, line in _iter_logical_lines(text))
        self._line = calling_line

    def _read_lines(self, lines: Iterator[LocatedString]) -> None:
        conditionals: list[_Conditional] = []
        self._open_rule = None
        for line in lines:
            self._line = line
            try:
                self.variables.consume_budget(len(line))
                self._read_line(line, lines, conditionals)
            except MakeError as error:
                raise line.create_error(str(error)) from None
        if conditionals:
            raise conditionals[-1].opening_line.create_error("the conditional has no `endif`")
        self._open_rule = None

    def _read_line(self, line: LocatedString, lines: Iterator[LocatedString], conditionals: list[_Conditional]) -> None:
        is_active = all(conditional.is_active for conditional in conditionals)
        is_indented = line.startswith(self.variables.get_raw_value(".RECIPEPREFIX")[:1] or "\t")
        if is_indented and self._open_rule:
            self._open_rule.has_recipe |= is_active
            return
        uncommented = partition_outside_references(line, "#")[0].lstrip()
        code = _MODIFIERS.sub("", uncommented, count=1)
        is_override = "override" in uncommented.removesuffix(code)
        directive = _DIRECTIVE.fullmatch(code)
        keyword, rest = directive.groups() if directive else ("", "")
        if keyword in (*_CONDITIONAL_KEYWORDS, "else", "endif"):
            self._apply_conditional(keyword, rest.strip(), conditionals)
        elif keyword == "define":
            body = _read_define_body(lines)
            if is_active and (header := _DEFINE.fullmatch(rest)):
                self._assign(header[1], header[2] or "=", body, is_override)
        elif is_active and code.strip():
            self._open_rule = None
            if assignment := _parse_assignment(code):
                self._assign(*assignment, is_override)
            elif not self._apply_directive(keyword, rest) and code == uncommented and not is_indented:
                self._parse_rule(code)

    def _assign(self, name: str, operator: str, value: str, is_override: bool) -> None:
        self.variables.assign(self.variables.expand(name).strip(), operator, value, is_override=is_override)

    def _apply_directive(self, directive: str, text: str) -> bool:
        """Apply `include` or `undefine`. Return whether `directive` is a known directive, even an ignored one."""
        if directive in ("include", "-include", "sinclude"):
            for name in expand_file_names(self.variables.expand(text), self._directory):
                self.include(name)
        elif directive == "undefine":
            self.variables.remove_variable(self.variables.expand(text).strip())
        else:
            return directive in ("export", "unexport", "vpath", "load", "-load")
        return True

    def _parse_rule(self, code: str) -> None:
        line = self._line
        head, semicolon, _ = partition_outside_references(code, ";")
        _, colon, after = partition_outside_references(head, ":")
        if colon and _parse_assignment(_MODIFIERS.sub("", after.lstrip(": \t"), count=1)):
            return
        expanded, expanded_semicolon, _ = partition_outside_references(self.variables.expand(head), ";")
        parts = split_rule(expanded)
        if parts is None:
            # A line with a reference may be invalid only because `$(shell ...)` is not run, so it is no error.
            if expanded.strip() and "$" not in head:
                raise MakeError("expected a rule or an assignment; a recipe starts with a tab")
            return
        targets, pattern, prerequisites = expand_file_names(parts[0], self._directory), parts[1], parts[2]
        if not _parse_assignment(prerequisites):
            has_recipe = bool(semicolon or expanded_semicolon)
            pattern = pattern and pattern.removeprefix("./")
            self._open_rule = Rule(
                targets, line.replace_value(prerequisites), pattern, self._has_second_expansion, has_recipe
            )
            self.rules.append(self._open_rule)
            self._has_second_expansion |= ".SECONDEXPANSION" in targets

    def _apply_conditional(self, keyword: str, rest: str, conditionals: list[_Conditional]) -> None:
        if keyword in _CONDITIONAL_KEYWORDS:
            is_skipped = not all(conditional.is_active for conditional in conditionals)
            conditionals.append(_Conditional(self._line, False, is_skipped))
        elif not conditionals:
            raise MakeError(f"`{keyword}` has no conditional before it")
        elif keyword == "endif":
            conditionals.pop()
            return
        elif chained := _DIRECTIVE.fullmatch(rest):
            keyword, rest = chained.groups()
        current = conditionals[-1]
        current.is_active = not current.is_branch_taken and (
            keyword not in _CONDITIONAL_KEYWORDS or self._evaluate_condition(keyword, rest)
        )
        current.is_branch_taken |= current.is_active

    def _evaluate_condition(self, condition: str, text: str) -> bool:
        expand = self.variables.expand
        if condition.endswith("def"):
            return bool(self.variables.get_raw_value(expand(text).strip())) == (condition == "ifdef")
        if text.startswith("(") and (end := find_closing_bracket(text, 0)) > 0:
            left, _, right = partition_outside_references(text[1:end], ",", brackets="(")
            left, right = left.rstrip(), right.lstrip()
        elif quoted := re.match(r"""(["'])(.*?)\1\s*(["'])(.*?)\3""", text):
            left, right = quoted[2], quoted[4]
        else:
            raise MakeError("the condition is not valid")
        return (expand(left) == expand(right)) == (condition == "ifeq")


def _iter_logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """Yield each line with its backslash continuations joined, and the number of its first physical line."""
    parts: list[str] = []
    for line_number, line in enumerate([*text.split("\n"), ""], 1):
        is_continued = (len(line) - len(line.rstrip("\\"))) % 2
        part = line.lstrip() if parts else line
        parts.append(part[:-1].rstrip(" ") if is_continued else part)
        if not is_continued:
            yield line_number - len(parts) + 1, " ".join(parts)
            parts = []


def _read_define_body(lines: Iterator[LocatedString]) -> str:
    body: list[str] = []
    depth = 1
    for line in lines:
        if keyword := re.match(r" *(?:(?:override|export) +)*(define|endef)(?:$|[\s#])", line):
            depth += 1 if keyword[1] == "define" else -1
        if depth == 0:
            return "\n".join(body)
        body.append(line)
    raise MakeError("`define` has no `endef`")


def _parse_assignment(code: str) -> tuple[str, str, str] | None:
    """Return the name, operator and value, or None if `code` is not a variable assignment."""
    before, delimiter, after = partition_outside_references(code, ":=")
    operator = re.match(_OPERATOR, delimiter + after)
    if not operator:
        return None
    value = (delimiter + after)[operator.end() :].lstrip().replace("\\#", "#")
    if delimiter == "=" and before.endswith(("+", "?", "!")):
        return before[:-1], f"{before[-1]}=", value
    return before, operator[0], value
