"""Classifies a tool call by its name and input as a shell command, a file operation or a generic call."""

import re
import shlex
from functools import lru_cache
from typing import Any

from graphsvc.domain.shells import Shell, identify_shell
from graphsvc.logs.decoding import parse_embedded_json
from graphsvc.logs.terminal import parse_keystrokes
from graphsvc.logs.transcript import OpenCall
from graphsvc.logs.written_lines import (
    extract_edited_lines,
    extract_patched_lines,
    extract_redirected_lines,
    extract_saved_memory,
)

PATCH_TOOL = "apply_patch"
STDIN_TOOL = "write_stdin"
MONITOR_TOOL = "Monitor"

_SHELL_WORDS = {"bash", "sh", "zsh", "shell", "powershell", "terminal", "exec", "execute", "run", "cmd", "command"}
_COMMAND_KEYS = ("command", "cmd", "commands", "command_line")
_SHELL_NAMES = {"bash", "sh", "zsh", "shell", "powershell", "terminal"}
_SCRIPT_KEYS = ("script", "code", "input")
_DIRECTORY_KEYS = ("workdir", "cwd", "working_directory", "dir_path")
_HARNESS_KEYS = {*_DIRECTORY_KEYS, "yield_time_ms", "max_output_tokens", "type"}

_FILE_TOOLS = {"read", "write", "edit", "multiedit", "replace", "view", "viewimage", "create"}
_FILE_WORDS = {"file", "editor", "notebook", "edit"}
_PATH_KEYS = (
    "file_path",
    "filePath",
    "notebook_path",
    "target_file",
    "target_notebook",
    "absolute_path",
    "path",
    "file",
    "filename",
    "paths",
    "files",
)
_BODY_KEYS = {"content", "contents", "file_text", "new_string", "new_str", "edits", "files"}
_MODE_KEYS = {"command", "operation", "edit_mode"}

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
_RUN_FLAG = re.compile(r"-[a-z]*c|-command|/c", re.I)
_PATCH_COMMAND = re.compile(r"(?:cd [^\n&]+&& *)?apply_?patch\s[^\n]*\n?\*\*\* Begin Patch")
_PATCH_PATH = re.compile(r"\n\*\*\* (?:(?:Add|Update|Delete) File|Move to): ([^\r\n]+)")


def describe_call(call_id: str, tool: str, tool_input: Any) -> OpenCall:
    """Build the call for `tool`. `tool_input` is an object or a JSON string. File contents and patches are dropped."""
    arguments = parse_arguments(tool_input)
    name, words = _split_tool_name(tool)
    if "patch" in words:
        patch = "\n".join(text for text in arguments.values() if isinstance(text, str))
        if isinstance(operation := arguments.get("operation"), dict) and name == "applypatch":
            return OpenCall(call_id, tool, paths=_extract_paths(operation), touches_files=True)
        if name == "applypatch" or "*** Begin Patch" in patch:
            return _build_patch_call(call_id, PATCH_TOOL if name == "patch" else tool, patch)
    if not words.isdisjoint(_SHELL_WORDS) or tool == MONITOR_TOOL:
        if isinstance(keystrokes := arguments.get("keystrokes"), str):
            if command := parse_keystrokes(keystrokes):
                return _build_shell_call(call_id, tool, command, arguments, "keystrokes")
            return OpenCall(call_id, STDIN_TOOL, arguments={"chars": keystrokes})
        for key in _COMMAND_KEYS if words.isdisjoint(_SHELL_NAMES) else _COMMAND_KEYS + _SCRIPT_KEYS:
            if command := format_command_line(arguments.get(key), is_argv=key != "commands"):
                return _build_shell_call(call_id, tool, command, arguments, key)
    is_file_tool = name in _FILE_TOOLS or not words.isdisjoint(_FILE_WORDS) or not _BODY_KEYS.isdisjoint(arguments)
    if (is_file_tool or "file_path" in arguments) and (paths := _extract_paths(arguments)):
        # File contents have too many argument names to list, so keep only integers and mode arguments.
        kept_arguments = {key: value for key, value in arguments.items() if isinstance(value, int) or key in _MODE_KEYS}
        added_lines = extract_edited_lines(paths, arguments)
        return OpenCall(
            call_id, tool, paths=paths, arguments=kept_arguments, touches_files=True, added_lines=added_lines
        )
    touches_files, added_lines = name in _FILE_TOOLS and not arguments, extract_saved_memory(tool, arguments)
    return OpenCall(call_id, tool, arguments=arguments, touches_files=touches_files, added_lines=added_lines)


def parse_arguments(tool_input: Any) -> dict[str, Any]:
    """Return `tool_input` as a dictionary. Anything but a JSON object is kept whole under the key `input`."""
    parsed = parse_embedded_json(tool_input) if isinstance(tool_input, str) else tool_input
    if isinstance(parsed, dict):
        return parsed
    return {"input": tool_input} if tool_input else {}


def format_command_line(command: Any, *, is_argv: bool = True) -> str | None:
    """Return `command` as one shell line, or None if it is neither a string nor a list.

    A list is an argument vector, from which `bash -c` is unwrapped, or with `is_argv` false a list of commands.
    """
    if isinstance(command, str):
        return command
    if not isinstance(command, list):
        return None
    words = [str(word) for word in command]
    if not is_argv:
        return "\n".join(words)
    if identify_argv_shell(words):
        return words[-1]
    return words[0] if len(words) == 1 else shlex.join(words)


def identify_argv_shell(command: Any) -> Shell | None:
    """Return the shell of an argument vector such as `["pwsh", "-Command", SCRIPT]`; None for anything else."""
    runs_script = isinstance(command, list) and len(command) >= 3 and _RUN_FLAG.fullmatch(str(command[-2]))
    return identify_shell(str(command[0])) if runs_script else None


@lru_cache(maxsize=1024)
def _split_tool_name(tool: str) -> tuple[str, frozenset[str]]:
    """Return the lowercase name without separators or an MCP prefix, and the set of its words."""
    words = [word.lower() for word in _WORD.findall(tool.rpartition("__")[2].removeprefix("functions."))]
    return "".join(words), frozenset(words)


def _build_shell_call(call_id: str, tool: str, command: str, arguments: dict[str, Any], command_key: str) -> OpenCall:
    if _PATCH_COMMAND.match(command):
        return _build_patch_call(call_id, PATCH_TOOL, command)
    directory = next(filter(None, map(arguments.get, _DIRECTORY_KEYS)), None)
    kept_arguments = {key: value for key, value in arguments.items() if key != command_key and key not in _HARNESS_KEYS}
    return OpenCall(
        call_id,
        tool,
        command=command,
        arguments=kept_arguments,
        cwd=directory if isinstance(directory, str) else None,
        shell=identify_argv_shell(arguments[command_key]),
        added_lines=extract_redirected_lines(command),
    )


def _build_patch_call(call_id: str, tool: str, patch: str) -> OpenCall:
    paths = tuple(dict.fromkeys(_PATCH_PATH.findall(patch)))
    return OpenCall(call_id, tool, paths=paths, touches_files=True, added_lines=extract_patched_lines(paths, patch))


def _extract_paths(arguments: dict[str, Any]) -> tuple[str, ...]:
    value = next(filter(None, map(arguments.get, _PATH_KEYS)), None)
    if isinstance(value, str):
        return (value,)
    entries = value if isinstance(value, list) else []
    paths = (entry.get("path") if isinstance(entry, dict) else entry for entry in entries)
    return tuple(path for path in paths if isinstance(path, str))
