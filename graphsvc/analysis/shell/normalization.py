"""Normalizes a command, so that equivalent spellings compare equal and nested commands are visible.


Rule checks, blast radius and the dangerous-command check all work on this form.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import takewhile

from msgspec import Struct
from msgspec.structs import replace

from graphsvc.analysis.lookup_tables import COMMAND_SYNTAX
from graphsvc.analysis.shell.command_collector import MAX_NESTING, compute_script_budget
from graphsvc.analysis.shell.inline_scripts import InlineScript, find_inline_script
from graphsvc.analysis.shell.options import KNOWN_PATHS, VERBS, Option, parse_arguments
from graphsvc.analysis.shell.splitting import split_reachable_commands
from graphsvc.analysis.shell.windows.cmdlets import bind_cmdlet, convert_path, translate_cmdlet
from graphsvc.analysis.shell.wrappers import (
    ASSIGNMENT,
    SHELLS,
    find_wrapped_start,
    get_portable_name,
    resolve_proxy_subcommand,
)
from graphsvc.domain.shells import Shell, identify_shell
from graphsvc.domain.steps import Command

_DRY_RUN_OPTIONS, _NO_SHORT_HELP = (
    frozenset(COMMAND_SYNTAX["programs"][name].split()) for name in ("dry_run_options", "no_short_help")
)
_PROGRAM_SUFFIX = re.compile(r"(?<=^python)[\d.]+$|(?<=^pip)[\d.]+$|(?<=.)@.*")
_DISABLING_VALUES = ("false", "none")
# These join their trailing words and have a shell interpret the result.
_JOINING_RUNNERS = ("ssh", "eval", "parallel", "git")
_SCRIPT_OPTIONS = {"su": "--command", "runuser": "--command", "flock": "--command", "git": "--exec", "npm": "--call"}
_FIND_ACTIONS = ("-exec", "-execdir", "-ok", "-okdir")
_FIND_TRAVERSAL_OPTIONS = frozenset({"--delete", "--type", "--depth", "--mindepth", "--maxdepth", "--print"})
_MAX_NESTED_COMMANDS = 5000


class NormalizedCommand(Struct, frozen=True, gc=False):
    program: str
    """Without its directory or version."""
    operands: tuple[str, ...] = ()
    """Subcommands first."""
    options: tuple[Option, ...] = ()
    ambiguous_options: tuple[Option, ...] = ()
    """Each unknown option that is followed by an operand, with that operand, which may be its value."""
    assignments: tuple[str, ...] = ()
    stdin_text: str = ""
    directory: str = ""
    """Relative to the working directory of the shell line."""
    is_dry_run: bool = False
    """True if it only prints help or what it would do."""
    is_fallback: bool = False
    """True if it runs only after a failure of the previous command."""
    children: tuple[NormalizedCommand, ...] = ()
    """The commands that it runs, as `sudo`, `ssh` and `eval` do."""

    def has_option(self, *names: str) -> bool:
        return any(name in names for name, _ in self.options)

    def get_values(self, *names: str) -> list[str]:
        return [value for name, value in self.options if name in names and value]

    def walk(self) -> Iterator[NormalizedCommand]:
        """Yield this command and every command nested in it, in execution order."""
        yield self
        for child in self.children:
            yield from child.walk()


def normalize_command(command: Command) -> NormalizedCommand:
    words = (*command.prefix, *command.words)
    return _add_context(_normalize_top_level(words, command.stdin_text or command.heredoc_text, command.shell), command)


@lru_cache(maxsize=4096)
def _normalize_top_level(words: tuple[str, ...], stdin_text: str, shell: Shell) -> NormalizedCommand:
    return _Normalizer(sum(map(len, words)) + len(stdin_text)).normalize_words(words, stdin_text, 0, shell)


def _add_context(normalized: NormalizedCommand, command: Command) -> NormalizedCommand:
    if command.directory or command.operator == "||":
        return replace(normalized, directory=command.directory, is_fallback=command.operator == "||")
    return normalized


def normalize_line(line: str, shell: Shell | None = None) -> list[NormalizedCommand]:
    """Return every command that `line` can run, nested ones included."""
    return [nested for command in split_reachable_commands(line, shell) for nested in normalize_command(command).walk()]


def is_unfiltered_find(find_command: NormalizedCommand) -> bool:
    """Return whether `find_command` selects every file under its paths, with no test such as `-name`."""
    return all(name in _FIND_TRAVERSAL_OPTIONS for name, _ in find_command.options)


class _Normalizer:
    """Bounds the work for one command, since each level of nesting can multiply it."""

    def __init__(self, command_length: int) -> None:
        self._remaining_script_length = compute_script_budget(command_length)
        self._remaining_count = _MAX_NESTED_COMMANDS

    def normalize_words(
        self, words: Sequence[str], stdin_text: str, depth: int, shell: Shell = Shell.POSIX
    ) -> NormalizedCommand:
        self._remaining_count -= 1
        assignments = tuple(takewhile(ASSIGNMENT.match, words[:-1]))
        words = words[len(assignments) :]
        if shell is not Shell.POSIX:
            words = _translate_windows_words(words, stdin_text, shell)
        program = _PROGRAM_SUFFIX.sub("", get_portable_name(words[0])) or words[0]
        outer_words, nested_word_lists = _split_nested_words(program, words)
        path, options, ambiguous_options, trailing_words = parse_arguments(program, outer_words[1:])
        if path[:2] == ["git", "push"]:
            _expand_refspecs(path, options)
        command = NormalizedCommand(
            path[0],
            tuple(path[1:]),
            _remove_disabled_options(options),
            tuple(ambiguous_options),
            assignments + tuple(filter(ASSIGNMENT.match, outer_words[1:]) if program == "env" else ()),
            stdin_text,
        )
        if _is_dry_run(command, outer_words[-1]):
            return replace(command, is_dry_run=True)
        if depth >= 2 * MAX_NESTING or self._remaining_count <= 0:
            return command
        scripts = _get_scripts(command, words, trailing_words)
        if trailing_words and not scripts:
            nested_word_lists.append(trailing_words)
        children = [
            self.normalize_words(_substitute_input(command, nested_words), stdin_text, depth + 1)
            for nested_words in nested_word_lists
        ]
        for script in scripts:
            if len(script.text) > self._remaining_script_length:
                continue
            self._remaining_script_length -= len(script.text)
            for nested in split_reachable_commands(*script)[: max(self._remaining_count, 0)]:
                nested_input = (
                    nested.stdin_text or nested.heredoc_text or (stdin_text if script.text != stdin_text else "")
                )
                child = self.normalize_words((*nested.prefix, *nested.words), nested_input, depth + 1, nested.shell)
                children.append(_add_context(child, nested))
        return replace(command, children=tuple(children)) if children else command


def _translate_windows_words(words: Sequence[str], stdin_text: str, shell: Shell) -> Sequence[str]:
    """Return a command of PowerShell or `cmd.exe` with POSIX options and paths, and its program in lower case."""
    if call := bind_cmdlet(words, shell):
        return translate_cmdlet(call, stdin_text.splitlines())
    program = words[0] if words[0].lower().endswith(".ps1") else words[0].lower()
    return [program, *(convert_path(word) if "\\" in word and " " not in word else word for word in words[1:])]


def _split_nested_words(program: str, words: Sequence[str]) -> tuple[Sequence[str], list[Sequence[str]]]:
    """Return the program's own words, and those of each command that it runs."""
    if 0 < (start := find_wrapped_start(words)) < len(words):
        return words[:start], [resolve_proxy_subcommand(program, words[start:])]
    if program == "python" and "-m" in words[:-1] and all(word[:1] == "-" for word in words[1 : words.index("-m")]):
        start = words.index("-m") + 1
        return words[: start + 1], [words[start:]]
    if program in ("pnpm", "yarn", "bun") and len(words) > 1:
        is_subcommand = words[1] in VERBS or words[1][:1] == "-" or (program, words[1]) in KNOWN_PATHS
        return words, [] if is_subcommand else [words[1:]]
    if program in SHELLS and len(words) > 1 and words[1].endswith(".sh"):
        return words[:2], [words[1:]]
    if program != "find":
        return words, []
    outer_words: list[str] = []
    nested_word_lists: list[Sequence[str]] = []
    remaining_words = iter(words)
    for word in remaining_words:
        if word not in _FIND_ACTIONS:
            outer_words.append(word)
        elif nested_words := list(takewhile(lambda word: word not in (";", "+"), remaining_words)):
            nested_word_lists.append(nested_words)
    return outer_words, nested_word_lists


def _substitute_input(parent: NormalizedCommand, words: Sequence[str]) -> Sequence[str]:
    """Add the operands that `xargs` or `find` supplies, where they are known."""
    values: Sequence[str] = ()
    if parent.program == "xargs" and (text := parent.stdin_text):
        values = [text] if text.startswith("$(") else text.split()
    elif parent.program == "find" and is_unfiltered_find(parent):
        values = parent.operands
    if not values:
        return words
    return [*(word for word in words if word != "{}"), *values]


def _get_scripts(command: NormalizedCommand, words: Sequence[str], trailing_words: Sequence[str]) -> list[InlineScript]:
    """Return the texts that `command` has a shell interpret."""
    if script := find_inline_script(words):
        return [script]
    if command.program == "start-process":
        program, *arguments = command.operands or ("",)
        return [InlineScript(f"& '{program}' {' '.join(arguments).replace(',', ' ')}", Shell.POWERSHELL)]
    if command.program == "invoke-expression":
        return [InlineScript(" ".join(command.operands) or command.stdin_text, Shell.POWERSHELL)]
    if command.stdin_text and identify_shell(command.program) is Shell.POWERSHELL and words[-1] in ("-", words[0]):
        return [InlineScript(command.stdin_text, Shell.POWERSHELL)]
    return [InlineScript(text, None) for text in _get_script_texts(command, words, trailing_words)]


def _get_script_texts(command: NormalizedCommand, words: Sequence[str], trailing_words: Sequence[str]) -> list[str]:
    program = command.program
    if trailing_words:
        if program in _JOINING_RUNNERS:
            return [" ".join(trailing_words)]
        return [trailing_words[0]] if program == "trap" else []
    if program in _SCRIPT_OPTIONS and (scripts := command.get_values(_SCRIPT_OPTIONS[program])):
        return scripts
    # `watch` and `env -S` accept a whole command as one word.
    if " " in words[0] and len(words) == 1 and not words[0].startswith(("/", "$", "`")):
        return [words[0]]
    is_interpreter = program in SHELLS or program in ("ssh", "su", "source", ".")
    is_script_file = words[0].startswith("./") and command.stdin_text.startswith("#!")
    reads_script = program not in SHELLS or command.has_option("-s") or command.stdin_text.startswith("#!")
    reads_script = reads_script or all(word == "-" or word.startswith(("/dev/", "<(")) for word in command.operands)
    return [command.stdin_text] if command.stdin_text and (is_script_file or (is_interpreter and reads_script)) else []


def _expand_refspecs(path: list[str], options: list[Option]) -> None:
    """Rewrite `+ref` as `--force`, `:ref` as `--delete`, and `source:ref` as `ref`."""
    for index, refspec in enumerate(path[2:], 2):
        if refspec.startswith(("+", ":")):
            options.append(("--force" if refspec[0] == "+" else "--delete", ""))
        if index > 2:
            path[index] = refspec.removeprefix("+").rpartition(":")[2].removeprefix("refs/heads/")


def _remove_disabled_options(options: Iterable[Option]) -> tuple[Option, ...]:
    """Drop `--name=false`, and `--name` where `--no-name` follows it."""
    enabled: dict[Option, None] = {}
    for name, value in options:
        if name.startswith("--no-"):
            enabled.pop((f"--{name[5:]}", ""), None)
        is_switch = name in _DRY_RUN_OPTIONS or name in ("--force", "--all", "--auto-approve", "--volumes")
        if not (is_switch and value in _DISABLING_VALUES):
            enabled[name, value] = None
    return tuple(enabled)


def _is_dry_run(command: NormalizedCommand, last_word: str) -> bool:
    return (
        command.has_option("--help", *_DRY_RUN_OPTIONS)
        or (last_word in ("-h", "-help") and command.has_option("-h") and command.program not in _NO_SHORT_HELP)
        or (command.operands[:1] == ("help",) and command.program not in ("rm", "make"))
        or (not command.operands and command.options == (("--version", ""),))
    )
