"""Atomic file writes, and files and directories that only their owner can read."""

import os
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO


def create_private_directory(directory: Path) -> Path:
    """Create `directory` if it is missing, set its mode to 0700, and return it."""
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    directory.chmod(0o700)
    return directory


def write_private_file(file: Path, text: str) -> None:
    """Atomically replace `file` with `text`, with mode 0600."""
    _write_atomically(file, text.encode(), 0o600)


def rewrite_file(file: Path, content: bytes, new_mode: int = 0o600) -> None:
    """Atomically replace the content of a user's `file`, following symlinks and keeping its mode.

    `new_mode` applies only if the file does not exist yet.
    """
    target = file.resolve()
    _write_atomically(target, content, stat.S_IMODE(target.stat().st_mode) if target.exists() else new_mode)


@contextmanager
def open_atomic_write(file: Path, mode: int = 0o600) -> Iterator[IO[bytes]]:
    """Yield a stream to a temporary file, which replaces `file` if the block exits without an exception."""
    descriptor, temporary_path = tempfile.mkstemp(dir=file.parent, prefix=f".{file.name}.")
    try:
        with os.fdopen(descriptor, "wb") as stream:
            yield stream
            stream.flush()
            os.fchmod(descriptor, mode)
            os.fsync(descriptor)
        Path(temporary_path).replace(file)
    finally:
        Path(temporary_path).unlink(missing_ok=True)


def _write_atomically(file: Path, content: bytes, mode: int) -> None:
    with open_atomic_write(file, mode) as stream:
        stream.write(content)
