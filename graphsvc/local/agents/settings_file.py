"""Edits an agent's JSON or TOML settings file, preserving its formatting, comments and line endings."""

import difflib
import json
import tomllib
from collections.abc import MutableMapping
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import InlineTable

from graphsvc.config.files import rewrite_file
from graphsvc.domain.errors import InvalidInputError
from graphsvc.local.agents import jsonc_editor

type Table = MutableMapping[str, Any]

_BYTE_ORDER_MARK = "\ufeff"


class SettingsFile:
    """A parsed settings file, which may not exist yet. Modify `content`, then call `save`."""

    def __init__(self, path: Path, *, allows_comments: bool = False) -> None:
        self.path = path
        self._is_toml = path.suffix == ".toml"
        self._allows_comments = allows_comments
        text = self._read_text()
        self._byte_order_mark = _BYTE_ORDER_MARK if text.startswith(_BYTE_ORDER_MARK) else ""
        self._newline = "\r\n" if text.count("\r\n") == text.count("\n") > 0 else "\n"
        self._original_text = text.removeprefix(self._byte_order_mark).replace(self._newline, "\n")
        self._original_values = self._parse_text(self._original_text)
        self.content: Table = (
            tomlkit.parse(self._original_text) if self._is_toml else self._parse_text(self._original_text)
        )

    def create_error(self, cause: str) -> InvalidInputError:
        return InvalidInputError(f"{self.path}: {cause}. No file was changed. Correct it, then run this again.")

    def get_value(self, dotted_key: str) -> Any:
        """Return the saved value at a key such as `features.hooks`, or None if there is none."""
        value: Any = self._original_values
        for key in dotted_key.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        return value

    def add_entry(self, section: str, name: str, entry: Table) -> None:
        if self._is_toml and not isinstance(self.content.get(section), InlineTable):
            # Append to the file: inserting after the section's last table could separate the next one from its comment.
            self.content = tomlkit.parse(f"{tomlkit.dumps(self.content)}\n{tomlkit.dumps({section: {name: entry}})}")
        else:
            self.content.setdefault(section, {})[name] = entry

    def compute_diff(self) -> list[str]:
        """Return the pending changes as a unified diff. It has no context lines, which could hold API keys."""
        original_lines, updated_lines, name = (
            self._original_text.split("\n"),
            self._render_text().split("\n"),
            str(self.path),
        )
        return list(difflib.unified_diff(original_lines, updated_lines, name, name, n=0, lineterm=""))

    def save(self) -> None:
        updated_text = self._render_text()
        if updated_text == self._original_text:
            return
        self.path.resolve().parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        rewrite_file(self.path, (self._byte_order_mark + updated_text.replace("\n", self._newline)).encode())

    def _read_text(self) -> str:
        content = self.path.read_bytes() if self.path.exists() else b""
        try:
            return content.decode()
        except UnicodeDecodeError as error:
            line_number = content.count(b"\n", 0, error.start) + 1
            raise self.create_error(f"line {line_number} is not UTF-8 text") from None

    def _parse_text(self, text: str) -> dict[str, Any]:
        try:
            if self._is_toml:
                return tomllib.loads(text)
            values = (
                json.loads(jsonc_editor.mask_comments(text) if self._allows_comments else text) if text.strip() else {}
            )
        except ValueError as error:
            raise self.create_error(f"not valid {'TOML' if self._is_toml else 'JSON'}: {error}") from None
        if not isinstance(values, dict):
            raise self.create_error("line 1 must begin an object of settings")
        return values

    def _render_text(self) -> str:
        """Return the file's text for `content`, after verifying that it parses back to the same values."""
        expected_values = self.content.unwrap() if isinstance(self.content, tomlkit.TOMLDocument) else self.content
        if expected_values == self._original_values:
            return self._original_text
        if self._is_toml:
            updated_text = _restore_toml_comments(self._original_text, tomlkit.dumps(self.content))
        else:
            updated_text = jsonc_editor.update_json_text(
                self._original_text if self._original_text.strip() else "{}\n", expected_values
            )
        if self._parse_text(updated_text) != expected_values:
            raise self.create_error("its layout cannot be kept while graphsvc's entries change")
        return updated_text


def _restore_toml_comments(original_text: str, updated_text: str) -> str:
    """Return `updated_text` with the comment lines and the final newlines of `original_text` restored.

    When tomlkit removes a table, it also removes the trailing comments, which describe the next table.
    """
    diff_lines = difflib.ndiff(original_text.split("\n"), updated_text.split("\n"))
    kept_lines = [
        line[2:] for line in diff_lines if line[0] in " +" or (line[0] == "-" and line[2:].lstrip().startswith("#"))
    ]
    text = "\n".join(kept_lines)
    return (text if original_text.strip() else text.lstrip()).rstrip("\n") + (
        original_text[len(original_text.rstrip("\n")) :] or "\n"
    )
