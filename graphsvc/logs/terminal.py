"""Parses terminal text: ANSI escape sequences, keystrokes, and screens that hold the output of several commands."""

import re
from collections.abc import Sequence

MAX_SCREEN_COMMANDS = 200
"""Each echoed line is compared with this many of the commands that share a screen."""

_TERMINAL_CODE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[()][0-9A-B]|[=>78M])")
_INTERACTIVE_INPUT = re.compile(
    r"(?:[CM]-\S+|Enter|Escape|Tab|Space|BSpace|Up|Down|Left|Right|[qynYN]|yes|no|:w?q!?|[\x00-\x1f]*)"
)
_SCREEN_HEADING = re.compile(r"^(?:New Terminal Output|Current Terminal Screen):\n", re.MULTILINE)
_PROMPT_LINE = re.compile(r"^(?:\(\S+\) )*(?:[^\s@:~]*+[@:~]\S*[#$]|\[[^\]\n]+\][#$]|\$)(?: (.*))?$\n?", re.MULTILINE)


def strip_terminal_codes(output: str) -> str:
    """Remove ANSI escape sequences from `output`, and convert CRLF line endings to LF."""
    if "\x1b" in output:
        output = _TERMINAL_CODE.sub("", output)
    return output.replace("\r\n", "\n")


def parse_keystrokes(keystrokes: str) -> str | None:
    """Return the shell command, or None for a wait, a control key or an answer to a running program."""
    text = keystrokes.strip()
    return None if _INTERACTIVE_INPUT.fullmatch(text) else text


def split_screen(screen: str, commands: Sequence[str]) -> dict[int, str]:
    """Map the index of each of `commands` to its output on `screen`.

    The screen is split where the shell echoes a command after its prompt. If it echoes none, all output goes to the
    first command whose program it names, or else to the last command.
    """
    screen = _SCREEN_HEADING.sub("", screen)
    leading_output, *segments = _PROMPT_LINE.split(screen)
    echoes, outputs = segments[::2], segments[1::2]
    output_by_index: dict[int, str] = {}
    for echo, output in zip(echoes, outputs, strict=True):
        # A terminal wraps a long command, so only its start may be on the prompt line.
        prefix = (echo or "").strip()
        for index, command in enumerate(commands[:MAX_SCREEN_COMMANDS]):
            if prefix and command.startswith(prefix) and index not in output_by_index:
                output_by_index[index] = output
                break
    if output_by_index:
        return output_by_index
    named_indexes = (
        index for index, command in enumerate(commands[:MAX_SCREEN_COMMANDS]) if _is_program_named(command, screen)
    )
    return {next(named_indexes, len(commands) - 1): "".join([leading_output, *outputs])}


def _is_program_named(command: str, screen: str) -> bool:
    """Whether `screen` has a message such as `tox: not found` from or about the program of `command`."""
    words = command.split()
    return bool(words) and f"{words[0]}:" in screen
