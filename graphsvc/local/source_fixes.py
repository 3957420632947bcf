"""Corrects failing commands that an instruction file on this machine quotes. No other byte of the file changes."""

import codecs
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from graphsvc.config.files import rewrite_file
from graphsvc.domain.errors import InvalidInputError, NotFoundError
from graphsvc.domain.instructions import find_quoted_commands, is_instruction_file
from graphsvc.pitfalls.serving_policy import is_servable_command


@dataclass(frozen=True)
class SourceFix:
    """A pending edit of `file`, with its content `before` and `after`."""

    file: Path
    before: bytes
    after: bytes

    def format_diff(self) -> str:
        diff_lines = [f"--- {self.file}", f"+++ {self.file}"]
        for line_number, (old_line, new_line) in enumerate(
            zip(_decode_lines(self.before), _decode_lines(self.after), strict=True), 1
        ):
            if old_line != new_line:
                diff_lines += [f"@@ -{line_number} +{line_number} @@", f"-{old_line.rstrip()}", f"+{new_line.rstrip()}"]
        return "\n".join(diff_lines).encode(errors="replace").decode()

    def apply(self) -> None:
        """Write the edit, unless the file has changed since it was read."""
        try:
            if self.file.read_bytes() != self.before:
                raise InvalidInputError(f"{self.file} has changed since the diff was made. Run the command again.")
            rewrite_file(self.file, self.after)
        except OSError as error:
            raise InvalidInputError(f"Cannot write {self.file}: {error.strerror}.") from error


def propose_source_fix(logged_path: str, corrections: Mapping[str, str]) -> SourceFix:
    """Return the edit that replaces each failing command in `corrections` with its corrected command.

    `logged_path` is untrusted, because it comes from a log: both it and its symlink target must be instruction
    files.
    """
    local_path = Path.home() / logged_path[2:] if logged_path.startswith("~/") else Path(logged_path)
    if not is_instruction_file(logged_path) or not is_instruction_file(os.path.realpath(local_path)):
        raise InvalidInputError(
            f"{logged_path} is not an instruction file, or links to something else. It is left alone."
        )
    file = Path(os.path.realpath(local_path))
    if not file.is_file():
        raise NotFoundError(f"{local_path} is not on this machine. If it has moved, name it with --file.")
    try:
        before = file.read_bytes()
    except OSError as error:
        raise InvalidInputError(f"Cannot read {file}: {error.strerror}.") from error
    lines = _decode_lines(before)
    for index, match in reversed(list(find_quoted_commands(file.as_posix(), lines))):
        if (corrected := corrections.get(match[1])) and is_servable_command(corrected):
            lines[index] = lines[index][: match.start(1)] + corrected + lines[index][match.end(1) :]
    byte_order_mark = codecs.BOM_UTF8 if before.startswith(codecs.BOM_UTF8) else b""
    after = byte_order_mark + "\n".join(lines).encode(errors="surrogateescape")
    if after == before:
        raise NotFoundError(f"{file} has no line with the failing command. It may already have been corrected.")
    return SourceFix(file, before, after)


def _decode_lines(content: bytes) -> list[str]:
    return content.removeprefix(codecs.BOM_UTF8).decode(errors="surrogateescape").split("\n")
