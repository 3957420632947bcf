"""Finds the command inside wrappers: programs that only run another one, such as `sudo`, `timeout` and `uv run`.

Every function takes `words`, the argument vector of one simple command.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from graphsvc.analysis.lookup_tables import COMMAND_SYNTAX, get_word_set
from graphsvc.analysis.shell.inline_scripts import find_powershell_operand
from graphsvc.analysis.shell.options import KNOWN_PATHS, VERBS
from graphsvc.domain.shells import Shell, identify_shell

SHELLS = get_word_set("shell", "shells")
VALUED_OPTIONS = get_word_set("shell", "valued_options")
PROJECT_PROGRAM_RUNNERS = get_word_set("shell", "project_program_runners")
ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
"""Matches the start of a variable assignment. Unlike Bash, `env` and zsh accept non-ASCII letters in the name."""

_WRAPPERS = get_word_set("shell", "wrappers")
_ENVIRONMENT_RUNNERS = get_word_set("shell", "environment_runners")
_DIRECTORY_OPTION_PROGRAMS = get_word_set("shell", "directory_option_programs")
_DURATION = re.compile(r"[\d.]+[smhd]?")
_WINDOWS_EXTENSIONS = (".exe", ".cmd", ".bat")
_UNLISTED_PROGRAM = re.compile(r"[a-z][a-z0-9_-]*")
_PROXIES = COMMAND_SYNTAX["proxies"]
_WRAPPED_TOOLS, _WRAPPED_PROGRAMS, _NON_WRAPPERS = (
    frozenset(COMMAND_SYNTAX["wrapper_inference"][name].split()) for name in ("tools", "programs", "exceptions")
)
_LISTED_PROGRAMS = _NON_WRAPPERS.union(
    (path[0] for path in KNOWN_PATHS),
    COMMAND_SYNTAX["programs"]["known"].split(),
    *(get_word_set("shell", name) for name in ("no_op", "read_local", "file_programs", "no_subcommands", "noun_first")),
)
_WRAPPER_VALUED_OPTIONS = {
    wrapper: frozenset(options.split()) for wrapper, options in COMMAND_SYNTAX["wrapper_valued_options"].items()
}


class UnwrappedCommand(NamedTuple):
    wrappers: tuple[str, ...]
    """The wrappers' program names, outermost first."""
    variables: tuple[str, ...]
    """The names of the environment variables that the wrappers set."""
    words: tuple[str, ...]


def get_program_name(path: str) -> str:
    return path.rpartition("/")[2].rpartition("\\")[2] or path


def get_portable_name(path: str) -> str:
    """Return the name that the program at `path` has on every platform: `git` for `C:\\Git\\Git.exe`."""
    name = get_program_name(path)
    return name[:-4].lower() if len(name) > 4 and name[-4:].lower() in _WINDOWS_EXTENSIONS else name


def resolve_proxy_subcommand(wrapper: str, words: Sequence[str]) -> Sequence[str]:
    """Return the command that `wrapper` runs for `words`: `cat FILE` for `rtk read FILE`."""
    renames = _PROXIES.get(wrapper, {}).get("renames", {})
    for length in (2, 1):
        if replacement := renames.get(" ".join(words[:length])):
            return (*replacement.split(), *words[length:])
    return words


def unwrap_command(words: Sequence[str]) -> UnwrappedCommand:
    wrappers: tuple[str, ...] = ()
    variables: tuple[str, ...] = ()
    while 0 < (start := find_wrapped_start(words)) < len(words) and words[start]:
        wrappers += (get_portable_name(words[0]),)
        variables += tuple(word.partition("=")[0] for word in words[1:start] if ASSIGNMENT.match(word))
        words = words[start:]
    return UnwrappedCommand(wrappers, variables, tuple(words))


def get_directory_option(words: Sequence[str]) -> str:
    """Return the directory of a command such as `git -C DIRECTORY`, or an empty string."""
    has_option = len(words) > 2 and words[1] == "-C" and words[0] in _DIRECTORY_OPTION_PROGRAMS
    return words[2].replace("\\", "/") if has_option else ""


def skip_options(words: Sequence[str], start: int, valued_options: Collection[str] = VALUED_OPTIONS) -> int:
    """Return the first index from `start` on that holds neither an option nor an option's value."""
    while start < len(words) and words[start].startswith(("-", "+")) and words[start] != "--":
        option = words[start]
        # Bundles such as `sudo -Eu NAME` are only recognized for a program whose own options are listed.
        is_valued_bundle = (
            valued_options is not VALUED_OPTIONS and option[1:].isalpha() and f"-{option[-1]}" in valued_options
        )
        start += 2 if option in valued_options or is_valued_bundle else 1
    return start


def find_wrapped_start(words: Sequence[str]) -> int:
    """Return the index of the command that the wrapper `words[0]` runs, or 0 if it is not a wrapper."""
    if len(words) < 2:
        return 0
    program, subcommand = get_portable_name(words[0]), words[1]
    if program in _PROXIES:
        return _skip_proxy_arguments(words, _PROXIES[program])
    if identify_shell(program) is Shell.POWERSHELL:
        option, index = find_powershell_operand(words)
        return index if option == "file" else 0
    if program in _WRAPPERS:
        return 0 if program == "command" and subcommand in ("-v", "-V") else _skip_wrapper_arguments(words, 1)
    if subcommand == "run" and program in _ENVIRONMENT_RUNNERS:
        return _skip_wrapper_arguments(words, 2)
    if subcommand in ("exec", "x", "run") and "--" in words and program not in PROJECT_PROGRAM_RUNNERS:
        separator_index = words.index("--")
        # In `npm run test -- -u`, `test` is a task and the words after `--` are its arguments.
        has_only_options = all(
            words[index].startswith("-") or words[index - 1].startswith("-") for index in range(2, separator_index)
        )
        next_word = words[min(separator_index + 1, len(words) - 1)]
        if (subcommand != "run" or has_only_options) and not next_word.startswith("-"):
            return separator_index + 1
    return 1 if _is_unlisted_wrapper(words) else 0


def _is_unlisted_wrapper(words: Sequence[str]) -> bool:
    """Return whether an unknown program is followed by an unmistakable command, as in `trim git status`."""
    has_subcommand = len(words) > 2 and (words[2] in VERBS or tuple(words[1:3]) in KNOWN_PATHS)
    is_command = words[1] in _WRAPPED_PROGRAMS or (words[1] in _WRAPPED_TOOLS and has_subcommand)
    return is_command and words[0] not in _LISTED_PROGRAMS and bool(_UNLISTED_PROGRAM.fullmatch(words[0]))


def _skip_proxy_arguments(words: Sequence[str], proxy: Mapping[str, str]) -> int:
    start = skip_options(words, 1, ())
    subcommand = words[start] if start < len(words) else ""
    if subcommand in proxy["own_subcommands"].split():
        return 0
    if subcommand in proxy["running_subcommands"].split():
        start = skip_options(words, start + 1, ())
    return start + ("--" in words[start : start + 1])


def _skip_wrapper_arguments(words: Sequence[str], start: int) -> int:
    """Return the first index from `start` on that holds no option, assignment or duration of the wrapper."""
    valued_options = _WRAPPER_VALUED_OPTIONS.get(get_portable_name(words[0]), VALUED_OPTIONS)
    while (start := skip_options(words, start, valued_options)) < len(words):
        word = words[start]
        if word != "--" and not ASSIGNMENT.match(word) and not _DURATION.fullmatch(word):
            break
        start += 1
    return start
