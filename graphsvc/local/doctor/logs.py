"""Checks the agents' log directories, the last import, and the files that imports skipped."""

import os
import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from pathlib import Path

from graphsvc.local.discovery import FileListing
from graphsvc.local.doctor.findings import Finding, Severity
from graphsvc.local.import_history import ImportHistory

MAX_IMPORT_DELAY_SECONDS = 180
"""A running watcher starts to import a changed file sooner than this."""
MAX_REASONS = 10


def check_directories(
    listings: Mapping[Path, FileListing], watched_directories: Sequence[str] | None
) -> Iterator[Finding]:
    """`listings` has the log directories that exist. `watched_directories` is None if no watcher was started."""
    if not listings:
        yield Finding("logs", Severity.WARNING, "No agent's log directory exists.", "graphsvc import PATH")
    for directory, listing in listings.items():
        unreadable_paths = [
            path
            for path in (directory, *(file.path for file in listing.files), *(file.path for file in listing.skipped))
            if os.path.exists(path) and not os.access(path, os.R_OK)  # noqa: PTH110
        ]
        if unreadable_paths:
            fix = f"chmod -R u+rX {shlex.quote(str(directory))} && graphsvc up"
            yield Finding("logs", Severity.PROBLEM, f"Not readable: {_describe_paths(unreadable_paths)}.", fix)
        elif watched_directories is not None and str(directory) not in watched_directories:
            yield Finding("logs", Severity.PROBLEM, f"{directory} is not watched.", "graphsvc up")
        else:
            yield Finding("logs", Severity.OK, f"{directory}: {_format_file_count(len(listing.files))}.")


def check_last_import(
    history: ImportHistory, listings: Mapping[Path, FileListing], now: float, restart_command: str | None
) -> Finding:
    """`restart_command` is None unless a process is running that should import every change to `listings`."""
    overdue_paths = [
        file.path
        for listing in listings.values()
        for file in listing.files
        if history.started_at < file.modified_ns / 1e9 < now - MAX_IMPORT_DELAY_SECONDS
    ]
    if history.started_at:
        detail = f"{datetime.fromtimestamp(history.started_at):%Y-%m-%d %H:%M}. {history.summary}"
    else:
        detail = "None has finished."
    if not overdue_paths:
        return Finding("last import", Severity.OK, detail)
    detail += f" Changed and not imported: {_describe_paths(overdue_paths)}."
    severity = Severity.PROBLEM if restart_command else Severity.WARNING
    return Finding("last import", severity, detail, restart_command or "graphsvc up")


def check_skipped_files(history: ImportHistory) -> Iterator[Finding]:
    """Yield one finding for each of the most frequent reasons. Files that no longer exist are left out."""
    for check, reasons in (("skipped files", history.skipped), ("incomplete files", history.incomplete)):
        paths_by_reason: defaultdict[str, list[Path]] = defaultdict(list)
        for path, reason in reasons.items():
            if os.path.lexists(path):
                paths_by_reason[reason].append(Path(path))
        groups = sorted(paths_by_reason.items(), key=lambda group: -len(group[1]))
        for reason, paths in groups[:MAX_REASONS]:
            fix = f"correct or remove the file, then run: graphsvc import {shlex.quote(str(paths[0]))}"
            yield Finding(check, Severity.WARNING, f"{_describe_paths(paths)}: {reason}", fix)
        if other_paths := [path for _, paths in groups[MAX_REASONS:] for path in paths]:
            fix = f"graphsvc import --json {shlex.quote(str(other_paths[0].parent))}"
            yield Finding(check, Severity.WARNING, f"{_describe_paths(other_paths)}: other reasons", fix)


def _format_file_count(count: int) -> str:
    return f"{count:,} file" if count == 1 else f"{count:,} files"


def _describe_paths(paths: Sequence[Path]) -> str:
    return f"{paths[0]} and {len(paths) - 1:,} more" if len(paths) > 1 else str(paths[0])
