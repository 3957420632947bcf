"""Imports log files from this machine: lists them, uploads those that changed, and requests consolidation."""

from collections.abc import Callable, Iterable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from graphsvc.client import Client
from graphsvc.config.progress import ProgressCallback, ignore_progress
from graphsvc.local.discovery import DiscoveredFile, list_files
from graphsvc.local.file_fingerprints import FileFingerprinter
from graphsvc.local.provenance import Provenance
from graphsvc.local.report import ImportReport

if TYPE_CHECKING:
    from graphsvc.local.sent_turns import SentTurns
    from graphsvc.local.sync.selection import ProjectSelection


def import_paths(
    client: Client,
    paths: Iterable[Path],
    provenance: Provenance,
    on_progress: ProgressCallback = ignore_progress,
    *,
    sent_turns: SentTurns | None = None,
    selection: ProjectSelection | None = None,
) -> ImportReport:
    """Import the logs at or under `paths`, and return what was read, skipped and stored.

    If given, `sent_turns` omits turns that an earlier import sent, and `selection` omits other projects'
    sessions.
    """
    listing = list_files(paths)
    fingerprinter = FileFingerprinter(provenance, selection.id if selection else "")
    changed_files = fingerprinter.find_changed_files(client, listing.files)
    unchanged_count = len(listing.files) - len(changed_files)
    report = ImportReport(unchanged=unchanged_count, sidecars=listing.sidecar_count, skipped=listing.skipped)
    if changed_files:
        # Imported lazily, so that a run with no changed file does not load the thread and process pools.
        from graphsvc.local.upload import Uploader
        from graphsvc.local.workers import encode_files

        with closing(encode_files(changed_files, provenance)) as items:
            selected_items = selection.filter_items(items) if selection else items
            new_items = (
                sent_turns.remove_sent_turns(selected_items, changed_files, client, fingerprinter)
                if sent_turns
                else selected_items
            )
            Uploader(client, fingerprinter, report, _create_progress_counter(changed_files, on_progress)).send(
                new_items
            )
    # Consolidate even if no file changed: an earlier import may have been interrupted before this step.
    if report.has_logs:
        on_progress("Finding what recurs", 0, 0)
        client.consolidate(wait_for_compliance=False)
    return report


def _create_progress_counter(
    files: list[DiscoveredFile], on_progress: ProgressCallback
) -> Callable[[DiscoveredFile], None]:
    """Return a callback that reports a finished file to `on_progress`, in bytes of `files`."""
    done_bytes, total_bytes = 0, sum(file.size for file in files)

    def count_file(file: DiscoveredFile) -> None:
        nonlocal done_bytes
        done_bytes += file.size
        on_progress("Importing logs", done_bytes, total_bytes)

    on_progress("Importing logs", done_bytes, total_bytes)
    return count_file
