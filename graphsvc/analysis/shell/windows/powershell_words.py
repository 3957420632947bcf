"""Removes the quotes and escapes from a PowerShell word, and expands its known variables."""

import re
from collections.abc import Mapping, Sequence

from graphsvc.analysis.shell.command_collector import MAX_VALUE_LENGTH

type Variables = Mapping[str, Sequence[str]]
"""The items of each variable's value, by its lower-case name without `$`."""

_VARIABLE = r"\$\{(?P<braced>[^}]{1,80})\}|\$(?P<name>(?i:env:)?\w+)(?P<member>\.(?i:FullName|Path)\b)?"
_EXPANSION = re.compile(rf"(?s)`(?P<escaped>.)|{_VARIABLE}")
_HERE_STRING = re.compile(r"""(?s)@(['"])[ \t]*\r?\n(.*?)\r?\n?\1@""")
_SEGMENT = re.compile(r"""(?s)'(?P<verbatim>(?:[^']|'')*+)'?|"(?P<quoted>(?:[^"`]|`.|"")*+)"?|(?:[^'"`]|`.)++|.""")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "\n": ""}


def evaluate_word(text: str, variables: Variables) -> str:
    """Return the value of the source `text`. A variable that is not in `variables` stays as it is written."""
    remaining_length = 10 * MAX_VALUE_LENGTH

    def expand(match: re.Match[str]) -> str:
        nonlocal remaining_length
        if escaped := match["escaped"]:
            return _ESCAPES.get(escaped, escaped)
        items = variables.get((match["braced"] or match["name"]).lower())
        if items is None or remaining_length < 0:
            return match[0]
        value = " ".join(items)
        remaining_length -= len(value)
        return value

    def evaluate_segment(match: re.Match[str]) -> str:
        if match["verbatim"] is not None:
            return match["verbatim"].replace("''", "'")
        return _EXPANSION.sub(expand, match[0] if match["quoted"] is None else match["quoted"].replace('""', '"'))

    if here_string := _HERE_STRING.fullmatch(text):
        return here_string[2] if here_string[1] == "'" else _EXPANSION.sub(expand, here_string[2])
    return _SEGMENT.sub(evaluate_segment, text)
