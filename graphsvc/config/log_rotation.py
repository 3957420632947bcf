"""Bounds the size of the file to which a daemon's output is appended."""

import os
import threading
import time
from contextlib import suppress
from pathlib import Path

from graphsvc.config.files import open_atomic_write

MAX_LOG_BYTES = 2**20
CHECK_INTERVAL_SECONDS = 60.0


def rotate_log(log_file: Path) -> None:
    """If `log_file` exceeds `MAX_LOG_BYTES`, copy that many of its last bytes to `NAME.1` and truncate it.

    It is not renamed, because the daemon keeps it open in append mode. A missing file or a full disk is ignored.
    """
    with suppress(OSError), log_file.open("r+b") as log:
        if log.seek(0, os.SEEK_END) > MAX_LOG_BYTES:
            with open_atomic_write(log_file.with_name(f"{log_file.name}.1")) as backup:
                log.seek(-MAX_LOG_BYTES, os.SEEK_END)
                backup.write(log.read())
            log.truncate(0)


def start_log_rotation(log_file: Path) -> None:
    """Call `rotate_log` every `CHECK_INTERVAL_SECONDS` until this process exits."""

    def rotate_periodically() -> None:
        while True:
            time.sleep(CHECK_INTERVAL_SECONDS)
            rotate_log(log_file)

    threading.Thread(target=rotate_periodically, daemon=True).start()
