"""Imports the log of each ended session in the background."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from graphsvc.config.settings import Settings


class ImportQueue:
    """Runs `graphsvc import` for one log at a time.


    A subprocess keeps parsing out of the server's process, and the command refuses to import while the demo is
    running.
    """

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._executor = ThreadPoolExecutor(1)

    def enqueue(self, log_path: str | None) -> None:
        if log_path:
            self._executor.submit(self._import_log, Path(log_path))

    def stop(self) -> None:
        self._executor.shutdown(wait=False, cancel_futures=True)

    def _import_log(self, log_path: Path) -> None:
        if not (log_path.is_absolute() and log_path.suffix == ".jsonl" and log_path.is_file()):
            return
        subagent_directory = log_path.with_suffix("") / "subagents"
        paths = [log_path, subagent_directory] if subagent_directory.is_dir() else [log_path]
        environment_overrides = {"GRAPHSVC_HOME": str(self._settings.home), "GRAPHSVC_URL": "", "GRAPHSVC_TOKEN": ""}
        subprocess.run(
            [sys.executable, "-P", "-m", "graphsvc", "import", *map(str, paths)],
            env={**os.environ, **environment_overrides},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            check=False,
        )
