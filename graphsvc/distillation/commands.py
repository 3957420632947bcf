"""Shows logged commands in a packet, and matches the command templates of an answer against them."""

import glob
import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase

from graphsvc.analysis.shell.bash_parser import parse_bash
from graphsvc.analysis.shell.splitting import UNKNOWN_TEXT, split_line
from graphsvc.analysis.shell.wrappers import ASSIGNMENT, get_program_name
from graphsvc.distillation.answers import ItemError
from graphsvc.domain.entities import EntityKind
from graphsvc.domain.steps import Command, Step
from graphsvc.recurrence.traces import is_repeatable
from graphsvc.safety import contains_random_value, contains_redaction_marker
from graphsvc.skills.compiler.run_steps import is_successful

MAX_WORD_LENGTH = 90
MAX_SHOWN_WORDS = 24
PLACEHOLDER = re.compile(r"<[A-Za-z][\w -]{0,40}(?<! )>")
HOME_DIRECTORY = re.compile(r"(?:/Users|/home|[A-Za-z]:[\\/]Users)[\\/][\w.-]+")

_SYNTAX_CHECKS = frozenset({("bash", "-n"), ("sh", "-n"), ("zsh", "-n"), ("node", "--check")})
_POSIX_HOME_PREFIX = re.compile(r"^/(?:Users|home)/[\w.-]+(?=/)")
_WILDCARD = "__PLACEHOLDER__"
_TEXT_OPTIONS = frozenset({"-m", "-am", "--message", "--title", "--body", "--notes", "--description", "<<<"})
_REDIRECTIONS = frozenset({"<<<", "<", ">", ">>"})
_OPTION = re.compile(r"--?[A-Za-z][\w.-]*(?:=|$)|--$")
_SYNTAX_NODE_TYPES = frozenset(
    {"program", "list", "pipeline", "command", "command_name", "redirected_statement", "&&", "|"}
    | {"word", "number", "concatenation", "string", "string_content", "raw_string", '"', "=", "variable_name"}
    | {"simple_expansion", "expansion", "command_substitution", "$", "${", "}", "$(", ")"}
    | {"file_redirect", "herestring_redirect", "file_descriptor", ">&", *_REDIRECTIONS}
)


def is_usable(step: Step) -> bool:
    """Return whether an answer may have `step` as a command: it succeeded, and is no inline code or file tool."""
    is_local_command = step.command is not None and not step.is_procedure_step
    return is_successful(step) and (is_repeatable(step) or is_local_command)


def list_paths(step: Step) -> list[str]:
    return [access.entity.name for access in step.entity_accesses if access.entity.kind is EntityKind.FILE]


def format_command(step: Step) -> str:
    """Return `step` as a template that matches it, with a placeholder for each long, private or random value."""
    if not (command := step.command):
        return step.action
    words = _list_words(command)
    shown = [_format_word(word, previous, command) for previous, word in zip(["", *words], words, strict=False)]
    program_names = _list_fixed_names(step, command)
    for index, word in enumerate(words):
        if PLACEHOLDER.search(shown[index]) and "/" in word and get_program_name(word) in program_names:
            shown[index] = _format_script_path(word)
    if len(shown) > MAX_SHOWN_WORDS:
        shown[MAX_SHOWN_WORDS:] = ["<more>"]
    line = " ".join(shown)
    return f"cd {_format_word(step.directory, '', command)} && {line}" if step.directory else line


class CommandIndex[Value]:
    """Logged steps, each with a value such as its position in a run."""

    def __init__(self, steps: Iterable[tuple[Step, Value]]) -> None:
        self._entries: dict[str, list[tuple[Step, Value]]] = defaultdict(list)
        for step, value in steps:
            name = _abbreviate_home(step.command.words[0]) if step.command else step.action
            self._entries[name].append((step, value))
        self._shells = {step.command.shell for items in self._entries.values() for step, _ in items if step.command}

    def has_program(self, name: str) -> bool:
        return name in self._entries

    def match_line(self, line: str) -> list[list[tuple[Step, Value]]]:
        """Return the matching entries for each command of the template `line`. A list is empty if none matches.

        Raise `ItemError` if `line` is more than commands joined by `&&` or `|`."""
        if tool_calls := [entry for entry in self._entries.get(line, ()) if not entry[0].command]:
            return [tool_calls]
        source = PLACEHOLDER.sub(_WILDCARD, line)
        _check_syntax(line, source)
        commands = split_line(source, next(iter(self._shells)) if len(self._shells) == 1 else None)
        # A `cd` is verified as the directory of the commands after it.
        commands = tuple(item for item in commands if item.words[0] != "cd" or item is commands[-1])
        return [
            [entry for entry in self._entries.get(command.words[0], ()) if _matches_step(command, entry[0])]
            for command in commands
        ] or [[]]

    def has_prefix(self, line: str) -> bool:
        """Return whether `line` names a logged command by its leading words, as `gh pr create` does."""
        words = line.split()
        return any(
            step.action == line or (step.command and list(step.command.words[: len(words)]) == words)
            for items in self._entries.values()
            for step, _ in items
        )

    def suggest_command(self, line: str) -> str:
        """Return a sentence with the logged command that shares most words with `line`, or nothing."""
        words = set(line.split())
        forms = {format_command(step) for word in words for step, _ in self._entries.get(word, ())}
        closest = min(forms, key=lambda form: (len(words ^ set(form.split())), form), default="")
        rule = " A placeholder never stands for a program, a script, a subcommand or an option."
        return f" The closest that did is `{closest[:200]}`.{rule * bool(PLACEHOLDER.search(line))}" if closest else ""


def _check_syntax(line: str, source: str) -> None:
    root = parse_bash(source.encode())
    pending = [root]
    while pending:
        node = pending.pop()
        is_prefix = node.type == "variable_assignment" and node.parent is not None and node.parent.type == "command"
        is_sequence = node.type in ("program", "command_substitution") and node.named_child_count > 1
        if root.has_error or is_sequence or not (is_prefix or node.type in _SYNTAX_NODE_TYPES):
            raise ItemError(f"`{line}` must be plain commands, joined only by && or |, with balanced quotes.")
        pending += node.children


def _list_words(command: Command) -> list[str]:
    """Return the assignments, wrappers, arguments and redirections of `command`."""
    words = [*command.prefix, *command.words]
    words += ["<<<", command.heredoc_text] if command.heredoc_text else []
    words += ["<", command.input_file] if command.input_file else []
    for path in command.output_files:
        words += [">>" if command.appends else ">", path] if path != "/dev/null" else []
    return words


def _list_fixed_names(step: Step, command: Command) -> set[str]:
    """Return the programs, scripts and subcommands of `step`. The script of a syntax check is only an operand."""
    is_syntax_check = command.words[:2] in _SYNTAX_CHECKS
    return {*(command.words[:1] if is_syntax_check else step.action.split()), *command.wrappers}


def _abbreviate_home(path: str) -> str:
    return _POSIX_HOME_PREFIX.sub("~", path)


def _format_script_path(path: str) -> str:
    """Keep the location of a script, with `~` for the home directory and a placeholder for each variable segment."""
    segments = HOME_DIRECTORY.sub("<home>", _abbreviate_home(path)).split("/")
    return "/".join(
        segment if re.fullmatch(r"[\w.@+~-]*", segment) and not contains_random_value(segment) else "<directory>"
        for segment in segments
    )


def _format_word(word: str, previous: str, command: Command) -> str:
    name = match[0] if (match := ASSIGNMENT.match(word) or re.match(r"--[\w-]+=", word)) else ""
    value = word.removeprefix(name)
    is_text = previous in _TEXT_OPTIONS and (" " in value or previous == "<<<")
    if is_text or len(value) > MAX_WORD_LENGTH or not value.isprintable() or UNKNOWN_TEXT in value or "`" in value:
        return f'{name}"<text>"'
    if HOME_DIRECTORY.search(value):
        return f"{name}<path>"
    if contains_random_value(value) or contains_redaction_marker(value):
        return f"{name}<value>"
    if word in command.globs or word in _REDIRECTIONS or re.fullmatch(r"~/[\w./-]*", value):
        return word
    if "$" in value and '"' not in value and f"'{value}'" not in command.text:
        return f'{name}"{value}"'
    return name + (f"'{value}'" if value.startswith("@") and "'" not in value else shlex.quote(value))


def _matches_step(template: Command, step: Step) -> bool:
    """A placeholder stands for one or more values, and never for a program, a subcommand or an option's name."""
    if not (command := step.command) or (template.operator == "|" and command.operator != "|"):
        return False
    if not _matches_word(template.directory, step.directory):
        return False
    words = _list_words(command)
    fixed_names = _list_fixed_names(step, command)
    offsets = {0}
    for pattern in _list_words(template):
        offsets = {end for offset in offsets for end in _iterate_match_ends(pattern, words, offset, fixed_names)}
    return len(words) in offsets


def _iterate_match_ends(pattern: str, words: Sequence[str], start: int, fixed_names: set[str]) -> Iterator[int]:
    for index in range(start, len(words)):
        word = words[index]
        name = get_program_name(word)
        is_fixed = word in _REDIRECTIONS or word in fixed_names or (name in fixed_names and not pattern.endswith(name))
        option = match[0] if (match := _OPTION.match(word) or ASSIGNMENT.match(word)) else ""
        is_value = not is_fixed and pattern.startswith(option)
        word = _abbreviate_home(word) if pattern.startswith("~/") else word
        if pattern != word and not (is_value and _matches_word(pattern, word)):
            return
        yield index + 1
        if pattern != _WILDCARD:
            return


def _matches_word(pattern: str, word: str) -> bool:
    return fnmatchcase(word, "?*".join(map(glob.escape, pattern.split(_WILDCARD))))
