"""Classifies a shell command or a tool call by its action and its `StepKind`.

An action is the name of an operation without its arguments: `git commit` for `git -C api commit -m "Fix"`.
"""

import re
from collections.abc import Sequence
from functools import lru_cache

from graphsvc.analysis.lookup_tables import get_mapping, get_phrases, get_word_set
from graphsvc.analysis.shell.windows.cmdlets import bind_command, classify_cmdlet
from graphsvc.analysis.shell.wrappers import (
    PROJECT_PROGRAM_RUNNERS,
    SHELLS,
    get_portable_name,
    get_program_name,
    resolve_proxy_subcommand,
    skip_options,
)
from graphsvc.domain.steps import Command, StepKind

MAX_ACTION_LENGTH = 120
INLINE_CODE_SUFFIX = " -c"
"""Ends the action of an interpreter that runs code from an argument or from standard input."""
GRAPHSVC_PROGRAM = "graphsvc"

_NO_OP_PROGRAMS = get_word_set("shell", "no_op")
_READ_LOCAL_PROGRAMS = get_word_set("shell", "read_local")
PATCH_PROGRAMS = get_word_set("shell", "patch_programs")
FILE_PROGRAMS = get_word_set("shell", "file_programs")
PROGRAMS_WITHOUT_SUBCOMMANDS = (
    get_word_set("shell", "no_subcommands") | _NO_OP_PROGRAMS | _READ_LOCAL_PROGRAMS | PATCH_PROGRAMS | FILE_PROGRAMS
)
ACTION_ALIASES = get_mapping("shell", "action_aliases")
USER_INPUT_TOOLS = get_word_set("tools", "user_input")

_READ_LOCAL_ACTIONS = frozenset(get_phrases("shell", "read_local_actions"))
_EXECUTE_ACTIONS = frozenset(get_phrases("shell", "execute_actions"))
_INTERPRETERS = get_word_set("shell", "interpreters")
_SCRIPT_EXTENSIONS = tuple(get_word_set("shell", "script_extensions"))
_TASK_SUBCOMMANDS = get_word_set("shell", "task_subcommands")
_NOUN_FIRST_PROGRAMS = get_word_set("shell", "noun_first")
_HELP_ARGUMENTS = get_word_set("shell", "help_arguments")
_HTTP_CLIENTS = get_word_set("shell", "http_clients")
_REQUEST_BODY_OPTIONS = get_word_set("shell", "request_body_options")
_READ_VERBS = get_word_set("verbs", "read")
_WRITE_VERBS = get_word_set("verbs", "write")
_VERBS = _READ_VERBS | _WRITE_VERBS
_KIND_BY_TOOL = {
    name: kind
    for kind in (StepKind.NO_OP, StepKind.READ_LOCAL, StepKind.EDIT)
    for name in get_word_set("tools", kind.value)
}

_SUBCOMMAND = re.compile(r"[a-z][a-z0-9]*(?:[-:_][a-z][a-z0-9]*){0,3}")
_API_COLLECTION = re.compile(r"[a-z][a-z_-]{1,30}s")
_VERSION_BUMP = re.compile(r"v?\d+\.\d.*|(?:pre)?(?:patch|minor|major|release)")
_BRANCH_WRITE_ARGUMENT = re.compile(r"\w.*|-[dDmMf]|--delete|--move|-u|--(?:un)?set-upstream.*")
_VERSION_SUFFIX = re.compile(r"(?<=^python)[\d.]+$|(?<=^pip)[\d.]+$|(?<=.)@.*")
_IDENTIFIER_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_WRITE_REQUEST = re.compile(
    r"(?:-X ?|--(?:method|request)[ =])(?!GET)|\bmutation\b|^(?!.*\b(?:GET|graphql)\b).* -[fF] "
)


@lru_cache(maxsize=256)
def classify_command(command: Command) -> tuple[str, StepKind]:
    """Return the action of `command` and its kind."""
    if call := bind_command(command):
        kind = classify_cmdlet(call)
        is_redirected = command.output_files and kind in (StepKind.NO_OP, StepKind.READ_LOCAL)
        return call.name[:MAX_ACTION_LENGTH], StepKind.EDIT if is_redirected else kind
    words = resolve_proxy_subcommand(command.wrappers[-1], command.words) if command.wrappers else command.words
    action = _get_action(words)[:MAX_ACTION_LENGTH]
    action = ACTION_ALIASES.get(action, action)
    kind = _get_step_kind(action, command)
    if action.partition(" ")[2].startswith("api"):
        action += _get_api_resource_suffix(command.words) + (" (write)" if kind is StepKind.EXECUTE else "")
    return action, kind


@lru_cache(maxsize=4096)
def classify_tool(tool: str) -> tuple[str, StepKind]:
    """Return the action and kind of a tool other than a shell. An unlisted tool is classified by its name's verbs."""
    action = tool.removeprefix("mcp__").replace("__", ".")[:MAX_ACTION_LENGTH]
    if listed_kind := _KIND_BY_TOOL.get(normalize_tool_name(tool)):
        return action, listed_kind
    server_name, function_name = action.partition(".")[0], action.rpartition(".")[2]
    if normalize_tool_name(function_name) in USER_INPUT_TOOLS or GRAPHSVC_PROGRAM in server_name:
        return action, StepKind.NO_OP
    name_words = {word.lower() for word in _IDENTIFIER_WORD.findall(function_name)}
    is_read_only = name_words & _READ_VERBS and not name_words & _WRITE_VERBS
    return action, StepKind.READ_REMOTE if is_read_only else StepKind.EXECUTE


def normalize_tool_name(tool: str) -> str:
    return tool.lower().replace("_", "").replace("-", "").replace(".", "")


def _get_action(words: Sequence[str]) -> str:
    program = _VERSION_SUFFIX.sub("", get_portable_name(words[0]))
    if program in PROGRAMS_WITHOUT_SUBCOMMANDS:
        return program
    if program.lower() in _INTERPRETERS and (action := _get_interpreter_action(program, words)):
        return action
    if program.endswith(_SCRIPT_EXTENSIONS):
        return program
    return " ".join([ACTION_ALIASES.get(program, program), *_get_subcommands(program, words)])


def _get_api_resource_suffix(words: Sequence[str]) -> str:
    """Return the last collection in the URL path of an `api` subcommand: ` pulls` for `gh api repos/a/b/pulls/7`."""
    path = next((word for word in words[2:] if "/" in word and " " not in word), "")
    collections = [segment for segment in path.partition("?")[0].split("/") if _API_COLLECTION.fullmatch(segment)]
    return f" {collections[-1]}" if collections and "graphql" not in words else ""


def _get_interpreter_action(program: str, words: Sequence[str]) -> str | None:
    """Name the module, script or inline code that the interpreter runs. Return None if it is given a subcommand."""
    for index, word in enumerate(words[1:], 1):
        if word == "-m" and index + 1 < len(words):
            return _get_action(words[index + 1 :])
        if word in ("-c", "-e", "-", "--eval", "-p"):
            return program + INLINE_CODE_SUFFIX
        if not word.startswith("-"):
            if program in SHELLS:
                return get_program_name(word) or program
            return None if _SUBCOMMAND.fullmatch(word) else f"{program} {get_program_name(word)}"
    return program + INLINE_CODE_SUFFIX if len(words) == 1 else program


def _get_subcommands(program: str, words: Sequence[str]) -> list[str]:
    """Return the operands, at most two, that name the operation instead of its target."""
    index = skip_options(words, 1)
    if index >= len(words):
        return []
    first = words[index]
    if not _SUBCOMMAND.fullmatch(first):
        return [get_program_name(first)] if first.endswith(_SCRIPT_EXTENSIONS) else []
    index = skip_options(words, index + 1)
    second = words[index] if index < len(words) else ""
    if program in _NOUN_FIRST_PROGRAMS:
        return [first, second] if _SUBCOMMAND.fullmatch(second) else [first]
    if first in _TASK_SUBCOMMANDS:
        is_task = _SUBCOMMAND.fullmatch(second) or second.endswith(_SCRIPT_EXTENSIONS)
        return [first, get_program_name(second)] if is_task and program not in PROJECT_PROGRAM_RUNNERS else [first]
    return [first, second] if second in _VERBS and first not in _VERBS else [first]


def _get_step_kind(action: str, command: Command) -> StepKind:
    words = command.words
    if action in _NO_OP_PROGRAMS or action in _READ_LOCAL_PROGRAMS:
        is_in_place = action == "sed" and any(word.startswith(("-i", "--in-place")) for word in words)
        if is_in_place or command.output_files or (action == "find" and "-delete" in words):
            return StepKind.EDIT
        return StepKind.NO_OP if action in _NO_OP_PROGRAMS else StepKind.READ_LOCAL
    if action.partition(" ")[0] == GRAPHSVC_PROGRAM:
        return StepKind.NO_OP
    if action in FILE_PROGRAMS or action in PATCH_PROGRAMS:
        return StepKind.EDIT
    if action == "git branch" and len(words) > 2 and _BRANCH_WRITE_ARGUMENT.fullmatch(words[2]):
        return StepKind.EXECUTE
    verb = action.rpartition(" ")[2]
    # `npm version patch` changes the version instead of printing it.
    if verb == "version" and words[-1] not in _HELP_ARGUMENTS and any(map(_VERSION_BUMP.fullmatch, words[2:])):
        return StepKind.EXECUTE
    prints_help = verb in _HELP_ARGUMENTS or words[-1] in _HELP_ARGUMENTS
    if action in _READ_LOCAL_ACTIONS or prints_help or action.endswith("auth status"):
        return StepKind.EDIT if command.output_files else StepKind.READ_LOCAL
    if action in _HTTP_CLIENTS or " api" in action:
        is_write = not _REQUEST_BODY_OPTIONS.isdisjoint(words) or _WRITE_REQUEST.search(" ".join(words))
        return StepKind.EXECUTE if is_write else StepKind.READ_REMOTE
    # As a subcommand, `check` runs a compiler or a linter.
    has_read_verb = (verb in _READ_VERBS and verb != "check" and " " in action) or " search " in action
    return StepKind.READ_REMOTE if has_read_verb and action not in _EXECUTE_ACTIONS else StepKind.EXECUTE
