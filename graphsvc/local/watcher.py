"""Watches agents' log directories, and imports logs as they change."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import watchfiles

from graphsvc.client import Client
from graphsvc.client.access import connect_outside_demo
from graphsvc.config.settings import Settings
from graphsvc.domain.errors import GraphsvcError
from graphsvc.local.discovery import DiscoveredFile, get_polled_log_patterns, list_files, select_log_paths
from graphsvc.local.import_history import record_import
from graphsvc.local.importer import import_paths
from graphsvc.local.provenance import Provenance, ensure_machine_id
from graphsvc.local.sent_turns import SentTurns
from graphsvc.local.sync.selection import ProjectSelection

POLL_INTERVAL_MS = 2000
"""The longest wait for a file to stop growing, and the interval between checks for a missing directory."""
QUIET_PERIOD_MS = 400
IDLE_TO_WORK_RATIO = 3
"""Idle time after an import, as a multiple of its duration. A large active log would otherwise keep a core busy."""
MAX_DELAY_SECONDS = 30.0
IDLE_TO_SCAN_RATIO = 500
"""Time between two scans of the polled directories, as a multiple of a scan's CPU time."""
FORCED_POLL_INTERVAL_MS = 10_000
"""On WSL, watchfiles polls every file instead of using notifications, by default three times a second."""

log = logging.getLogger(__name__)


def watch_logs(
    settings: Settings,
    directories: Sequence[Path],
    stop_event: threading.Event,
    *,
    connect: Callable[[], Client] | None = None,
    sent_turns: SentTurns | None = None,
    selection: ProjectSelection | None = None,
) -> None:
    """Import changed files under `directories` until `stop_event` is set. Failed imports are retried with backoff.

    `connect` creates the client for each import. The default connects to the service in `settings`.
    """
    provenance = Provenance(ensure_machine_id(settings))
    log.info("Watching %s", ", ".join(map(str, directories)))
    pending_paths: set[Path] = set()
    next_import_time = 0.0
    retry_delay = 0.0
    for changed_paths in _iter_changed_paths(directories, stop_event):
        pending_paths |= changed_paths
        start_time = time.monotonic()
        if not pending_paths or start_time < next_import_time:
            continue
        started_at = time.time()
        try:
            # Reconnect for each import, because a restarted service may have another port.
            with connect() if connect else connect_outside_demo(settings) as client:
                report = import_paths(
                    client, sorted(pending_paths), provenance, sent_turns=sent_turns, selection=selection
                )
        except GraphsvcError as error:
            if not retry_delay:
                log.warning("Will keep trying: %s", error)
            retry_delay = min(retry_delay * 2 or 1.0, MAX_DELAY_SECONDS)
            next_import_time = time.monotonic() + retry_delay
            continue
        record_import(settings.home, pending_paths, report, started_at)
        pending_paths, retry_delay = set(), 0.0
        now = time.monotonic()
        next_import_time = now + min((now - start_time) * IDLE_TO_WORK_RATIO, MAX_DELAY_SECONDS)
        for line in (report.format_summary(), *report.format_details()):
            log.info("%s", line)


def _iter_changed_paths(directories: Sequence[Path], stop_event: threading.Event) -> Iterator[set[Path]]:
    """Yield the set of paths that may have changed, at least once every `POLL_INTERVAL_MS`."""
    # A watch is recursive, and some agents' directories hold whole checkouts, so those are polled instead.
    polled_directories = [directory for directory in directories if directory.resolve() in get_polled_log_patterns()]
    previous_files: set[DiscoveredFile] = set()
    next_scan_time = 0.0
    for changed_paths in _iter_notified_paths(
        [directory for directory in directories if directory not in polled_directories], stop_event
    ):
        if time.monotonic() < next_scan_time:
            yield changed_paths
            continue
        cpu_start_time = time.thread_time()
        current_files = set(list_files(polled_directories).files)
        scan_delay = min((time.thread_time() - cpu_start_time) * IDLE_TO_SCAN_RATIO, MAX_DELAY_SECONDS)
        next_scan_time = time.monotonic() + scan_delay
        yield changed_paths | {file.path for file in current_files - previous_files}
        previous_files = current_files


def _iter_notified_paths(directories: Sequence[Path], stop_event: threading.Event) -> Iterator[set[Path]]:
    """Yield the paths in file system notifications. The watch restarts when a directory appears or is removed."""
    while not stop_event.is_set():
        watched_directories = _find_existing_directories(directories)
        if not watched_directories:
            yield set()
            stop_event.wait(POLL_INTERVAL_MS / 1000)
            continue
        # Yield the directories themselves once the watch is active, so that no earlier write is missed.
        initial_paths = set(watched_directories)
        with suppress(FileNotFoundError):
            for events in watchfiles.watch(
                *watched_directories,
                watch_filter=None,
                debounce=POLL_INTERVAL_MS,
                step=QUIET_PERIOD_MS,
                rust_timeout=POLL_INTERVAL_MS,
                yield_on_timeout=True,
                stop_event=stop_event,
                ignore_permission_denied=True,
                poll_delay_ms=FORCED_POLL_INTERVAL_MS,
            ):
                removed_paths = {Path(name) for change, name in events if change == watchfiles.Change.deleted}
                written_paths = {Path(name) for change, name in events if change != watchfiles.Change.deleted}
                yield initial_paths | select_log_paths(written_paths)
                initial_paths = set()
                # A directory that was deleted and recreated has lost its watch.
                if _find_existing_directories(directories) != watched_directories or not removed_paths.isdisjoint(
                    watched_directories
                ):
                    break


def _find_existing_directories(directories: Sequence[Path]) -> list[Path]:
    return [directory.resolve() for directory in directories if directory.is_dir()]
