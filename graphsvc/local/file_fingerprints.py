"""Detects which log files have changed since the service last stored them.

For each imported file the service keeps a receipt (`LogFile`): an `id` that hashes the machine and path, and a
`stamp` that hashes the size, modification time and import options. A file whose stamp matches is not read again.
"""

import os
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from itertools import batched

from graphsvc.client import Client
from graphsvc.domain.ids import compute_content_id
from graphsvc.domain.sessions import LogFile
from graphsvc.local.discovery import DiscoveredFile
from graphsvc.local.provenance import Provenance

FILES_PER_QUERY = 1000
READERS_VERSION = 2
"""Increment this when the readers extract more from the same bytes, so that imported files are read again."""


class FileFingerprinter:
    def __init__(self, provenance: Provenance, selection_id: str = "") -> None:
        self._provenance = provenance
        # The stamp changes with the graphsvc version, whose readers may extract more from the same bytes, and with
        # the project selection, because one file can hold sessions of several projects.
        self._version = f"{version('graphsvc')}/{READERS_VERSION}/{selection_id}"

    def build_receipt(self, file: DiscoveredFile, session_ids: tuple[str, ...] = ()) -> LogFile:
        return LogFile(
            id=compute_content_id(self._provenance.machine, os.fsencode(file.path)),
            name=file.name,
            stamp=compute_content_id(file.size, file.modified_ns, self._provenance.project, self._version),
            session_ids=session_ids,
        )

    def find_changed_files(self, client: Client, files: Sequence[DiscoveredFile]) -> list[DiscoveredFile]:
        """Return those of `files` for which the service has no receipt with the current stamp."""
        receipts = [self.build_receipt(file) for file in files]
        unchanged_ids = self.find_stored_ids(client, {receipt.id: receipt.stamp for receipt in receipts})
        return [file for file, receipt in zip(files, receipts, strict=True) if receipt.id not in unchanged_ids]

    def find_stored_ids(self, client: Client, stamps: Mapping[str, str]) -> set[str]:
        """Return the receipt ids in `stamps` that the service has stored with the same stamp."""
        stored_ids: set[str] = set()
        for batch in batched(stamps.items(), FILES_PER_QUERY, strict=False):
            stored_ids.update(client.unchanged_files(dict(batch), self._provenance.project))
        return stored_ids
