"""Loads the lookup tables in `knowledge.toml` (shells, errors, English) and `commands.toml` (command-line syntax).

The functions read the entry `key` of the table `[table]` in `knowledge.toml`.
"""

import tomllib
from importlib.resources import files
from typing import Any

_TABLES, COMMAND_SYNTAX, DIAGNOSTIC_PATTERNS = (
    tomllib.loads(files(__package__).joinpath(name).read_text(encoding="utf-8"))
    for name in ("knowledge.toml", "commands.toml", "diagnostics.toml")
)


def get_table_entry(table: str, key: str) -> Any:
    return _TABLES[table][key]


def get_word_set(table: str, key: str) -> frozenset[str]:
    """Read an entry that is a string of whitespace-separated words."""
    return frozenset(_TABLES[table][key].split())


def get_mapping(table: str, key: str) -> dict[str, str]:
    """Read an entry that is a list of `[key, value]` pairs."""
    return dict(_TABLES[table][key])


def get_phrases(table: str, key: str) -> tuple[str, ...]:
    """Read an entry that is a list of phrases or patterns."""
    return tuple(_TABLES[table][key])
