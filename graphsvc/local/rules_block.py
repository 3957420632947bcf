"""Writes graphsvc's block of rules into an instruction file such as AGENTS.md. No byte outside the block changes."""

import difflib
import os
import re
from collections.abc import Sequence
from pathlib import Path

from graphsvc.config.files import rewrite_file
from graphsvc.domain.errors import InvalidInputError
from graphsvc.domain.instructions import BEGIN_MARKER, END_MARKER

CODEX_MAX_BYTES = 32 * 1024
"""Codex truncates instruction files at this size, unless `project_doc_max_bytes` is set."""

_HEADING = ["## Team rules", "", "Written by `graphsvc rules export`, which replaces any edit made here.", ""]
BLOCK_OVERHEAD_LENGTH = len("\n".join([BEGIN_MARKER, *_HEADING, END_MARKER])) + 1

_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_MARKER = re.compile(rf"^\ufeff?[ \t]*({BEGIN_MARKER}|{END_MARKER})[ \t]*(?=\r?$)", re.MULTILINE)


class RulesBlock:
    """A pending edit that sets the block in `file` to `lines`. Nothing is written until `save`."""

    def __init__(self, file: Path, lines: Sequence[str]) -> None:
        self._file = file
        content = file.read_bytes() if file.exists() else b""
        if b"\0" in content:
            raise InvalidInputError(f"{file} is not UTF-8 text, which agents need. Save it as UTF-8 first.")
        self._original_text = content.decode(errors="surrogateescape")
        self._updated_text = self._render_text(lines)

    def compute_diff(self, directory: Path | None = None) -> str:
        """Return the edit as a patch that `git apply` accepts in `directory`, which defaults to the file's own."""
        name = Path(os.path.relpath(self._file, directory or self._file.parent)).as_posix()
        before, after = _LINE.findall(self._original_text), _LINE.findall(self._updated_text)
        lines = difflib.unified_diff(before, after, f"a/{name}" if self._file.exists() else "/dev/null", f"b/{name}")
        return "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)

    def save(self) -> None:
        rewrite_file(self._file, self._updated_text.encode(errors="surrogateescape"), new_mode=0o644)

    def _render_text(self, lines: Sequence[str]) -> str:
        """Return the file's text with its block replaced, or added if it has none and there are `lines`."""
        text = self._original_text
        newline = "\r\n" if "\r\n" in text else "\n"
        block = newline.join([BEGIN_MARKER, *([*_HEADING, *lines] if lines else []), END_MARKER])
        markers = list(_MARKER.finditer(text))
        if not markers:
            return self._insert_block(block, newline) if lines else text
        if [marker[1] for marker in markers] != [BEGIN_MARKER, END_MARKER]:
            raise InvalidInputError(
                f"{self._file} must have {BEGIN_MARKER} once and {END_MARKER} once after it. Nothing was changed."
            )
        return text[: markers[0].start(1)] + block + text[markers[1].end(1) :]

    def _insert_block(self, block: str, newline: str) -> str:
        """Append `block` after a blank line, or prepend it if Codex would truncate the file before the block's end."""
        text = self._original_text
        if not text:
            separator = ""
        elif text.endswith("\n"):
            separator = newline
        else:
            separator = newline * 2
        appended_text = f"{text}{separator}{block}{newline}"
        byte_count = len(appended_text.encode(errors="surrogateescape"))
        if self._file.name.startswith("AGENTS") and byte_count > CODEX_MAX_BYTES:
            body = text.removeprefix("\ufeff")
            byte_order_mark = text.removesuffix(body)
            return byte_order_mark + block + newline * 2 + body
        return appended_text
