"""Regenerates the table of commands in docs/reference/commands.md from the Typer app.

Usage: uv run scripts/generate_command_reference.py
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer

from graphsvc.cli.main import app

PAGE = Path(__file__).parent.parent / "docs/reference/commands.md"

_TABLE = re.compile(r"^\| Command \| Does \| Options \|\n(?:\|.*\n)*", re.MULTILINE)


def update_page(text: str) -> str:
    """Return `text` with the current table of commands. Raises ValueError if it has no such table."""
    before, after = _TABLE.split(text)
    rows = _iterate_rows(typer.main.get_command(app), [])
    return "".join((before, "| Command | Does | Options |\n|---|---|---|\n", *rows, after))


def _iterate_rows(command: Any, names: list[str]) -> Iterator[str]:
    subcommands = getattr(command, "commands", {})
    if not subcommands or command.invoke_without_command:
        parameters = [parameter for parameter in command.params if not parameter.hidden]
        optional = [item for item in parameters if item.param_type_name == "option" and not item.required]
        usage = " ".join((*names, *(_format_parameter(item) for item in parameters if item not in optional)))
        options = " ".join(map(_format_parameter, optional))
        cells = (f"`{usage}`", " ".join(command.help.split()), options and f"`{options}`")
        yield "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |\n"
    for name, subcommand in subcommands.items():
        if not subcommand.hidden:
            yield from _iterate_rows(subcommand, [*names, name])


def _format_parameter(parameter: Any) -> str:
    is_number = parameter.type.name.startswith("int")
    value = parameter.metavar or "|".join(getattr(parameter.type, "choices", ()))
    value = value or ("N" if is_number else parameter.name.upper())
    if parameter.param_type_name == "option":
        flags = "|".join((*parameter.opts, *parameter.secondary_opts))
        return flags if parameter.is_flag else f"{flags} {value}{'...' if parameter.multiple else ''}"
    value = value.strip("[]")
    value += "..." if parameter.nargs < 0 and not value.endswith("...") else ""
    return value if parameter.required else f"[{value}]"


if __name__ == "__main__":
    PAGE.write_text(update_page(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
