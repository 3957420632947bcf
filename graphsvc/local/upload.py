"""Uploads encoded sessions to the service in batches, while the next ones are read."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import msgspec

from graphsvc.client import Client
from graphsvc.domain.errors import InvalidInputError, TooLargeError
from graphsvc.local.discovery import DiscoveredFile, FileNotice
from graphsvc.local.file_fingerprints import FileFingerprinter
from graphsvc.local.ndjson import EndOfFile, ImportItem, SessionLine
from graphsvc.local.report import ImportReport

BATCH_BYTES = 3 * 2**20


class Uploader:
    """Sends sessions and file receipts, and records each file's result in `report`.

    A file gets a receipt only if all of its sessions were stored, so that the next import retries the others.
    """

    def __init__(
        self,
        client: Client,
        fingerprinter: FileFingerprinter,
        report: ImportReport,
        on_file_done: Callable[[DiscoveredFile], None],
    ) -> None:
        self._client = client
        self._fingerprinter = fingerprinter
        self._report = report
        self._on_file_done = on_file_done
        self._sent_line_counts: Counter[DiscoveredFile] = Counter()
        self._rejections: defaultdict[DiscoveredFile, list[str]] = defaultdict(list)
        self._problems: defaultdict[DiscoveredFile, list[str]] = defaultdict(list)
        self._incomplete_files: set[DiscoveredFile] = set()
        self._stored_ids: defaultdict[DiscoveredFile, dict[str, str]] = defaultdict(dict)
        self._session_ids: set[str] = set()
        self._forgotten_ids: set[str] = set()

    def send(self, items: Iterable[ImportItem]) -> None:
        """Upload `items` in order, with one request in flight."""
        with ThreadPoolExecutor(1) as executor:
            pending_upload: Future[None] | None = None
            for batch in _split_into_batches(items):
                if pending_upload:
                    pending_upload.result()
                pending_upload = executor.submit(self._upload_batch, batch)
            if pending_upload:
                pending_upload.result()
        self._report.sessions = len(self._session_ids)
        self._report.forgotten_sessions = len(self._forgotten_ids)

    def _upload_batch(self, batch: list[ImportItem]) -> None:
        sessions = [item for item in batch if isinstance(item, SessionLine)]
        ends = [item for item in batch if isinstance(item, EndOfFile)]
        self._sent_line_counts.update(session.file for session in sessions)
        needs_new_receipts = self._ingest(sessions, self._encode_receipts(ends))
        if needs_new_receipts:
            self._ingest([], self._encode_receipts(ends))
        for end in ends:
            self._record_file_result(end)
            self._on_file_done(end.file)

    def _encode_receipts(self, ends: list[EndOfFile]) -> list[bytes]:
        complete_ends = (end for end in ends if end.session_ids and end.file not in self._incomplete_files)
        return [
            msgspec.json.encode(self._fingerprinter.build_receipt(end.file, self._get_stored_ids(end)))
            for end in complete_ends
        ]

    def _get_stored_ids(self, end: EndOfFile) -> tuple[str, ...]:
        """Return the file's session ids, with those that the service renamed replaced by their stored ids."""
        return tuple(self._stored_ids[end.file].get(session_id, session_id) for session_id in end.session_ids)

    def _ingest(self, sessions: list[SessionLine], receipts: list[bytes]) -> bool:
        """Post one request and record its errors. Return whether the receipts must be sent again.

        The service may drop a receipt that names a refused or renamed session.
        """
        if not (sessions or receipts):
            return False
        files_by_line = {line_number: session.file for line_number, session in enumerate(sessions, start=1)}
        try:
            result = self._client.ingest([session.line for session in sessions] + receipts)
        except (InvalidInputError, TooLargeError) as error:
            for file in files_by_line.values():
                self._rejections[file].append(f"the service refused a session: {error}")
            self._incomplete_files.update(files_by_line.values())
            return False
        self._report.new_sessions += result["new_sessions"]
        self._report.changed_turns += result["changed_turns"]
        for refusal in (entry for entry in result["refused"] if entry["line"] in files_by_line):
            file = files_by_line[refusal["line"]]
            self._incomplete_files.add(file)
            if refusal.get("is_forgotten"):
                self._forgotten_ids.add(refusal["session_id"])
            elif session_id := refusal.get("session_id"):
                self._problems[file].append(
                    f"the service refused all or part of session {session_id!r}: {refusal['reason']}"
                )
            else:
                self._rejections[file].append(f"the service refused a session: {refusal['reason']}")
        for notice in result["notices"]:
            self._problems[files_by_line[notice["line"]]].append(notice["reason"])
        for renaming in result["renamed"]:
            self._stored_ids[files_by_line[renaming["line"]]][renaming["session_id"]] = renaming["stored_id"]
        return bool(result["refused"] or result["notices"] or result["renamed"])

    def _record_file_result(self, end: EndOfFile) -> None:
        """Count the file in the report as read or skipped, and add its problems."""
        report, file = self._report, end.file
        rejections = self._rejections.pop(file, [])
        stored_line_count = self._sent_line_counts.pop(file, 0) - len(rejections)
        errors = [end.failure] if end.failure else rejections
        errors += self._problems.pop(file, [])
        report.broken_lines += end.broken_line_count
        if not stored_line_count:
            report.skipped.append(FileNotice(file.path, next(iter([*errors, *end.problems]), "it holds no session")))
            return
        report.read += 1
        id_counts = Counter(
            session_id for session_id in end.plain_session_ids if session_id not in self._stored_ids[file]
        )
        if duplicate_ids := [
            session_id for session_id, count in id_counts.items() if count > 1 or session_id in self._session_ids
        ]:
            suffix = f" and {len(duplicate_ids) - 1} more" if len(duplicate_ids) > 1 else ""
            errors.append(f"sessions that share an id were merged: {duplicate_ids[0]!r}{suffix}; give each its own id")
        self._session_ids.update(self._get_stored_ids(end))
        report.problems += [FileNotice(file.path, reason) for reason in dict.fromkeys([*errors, *end.problems])]


def _split_into_batches(items: Iterable[ImportItem]) -> Iterator[list[ImportItem]]:
    batch: list[ImportItem] = []
    batch_bytes = 0
    for item in items:
        if isinstance(item, SessionLine):
            if batch_bytes >= BATCH_BYTES:
                yield batch
                batch, batch_bytes = [], 0
            batch_bytes += len(item.line)
        batch.append(item)
    yield batch
