"""Records which turns of each log file were uploaded, so that a file that grew is not uploaded whole again."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import msgspec

from graphsvc.client import Client
from graphsvc.config.files import create_private_directory
from graphsvc.domain.sessions import PLAIN_AGENT
from graphsvc.local.discovery import DiscoveredFile
from graphsvc.local.file_fingerprints import FileFingerprinter
from graphsvc.local.ndjson import ImportItem, SessionLine

_PLAIN_AGENT = msgspec.json.encode(PLAIN_AGENT)
_FIELDS_DECODER = msgspec.json.Decoder(dict[str, msgspec.Raw])
_TURNS_DECODER = msgspec.json.Decoder(list[msgspec.Raw])


class SentTurns:
    """A directory with an entry for each log file: the stamp of its receipt, then a digest of each turn.

    An entry is used only while the service has a receipt with that stamp. If an entry is lost, truncated or ahead
    of the service (after a failed upload or a restored backup), turns are sent again and never lost.
    """

    def __init__(self, directory: Path) -> None:
        self._directory = create_private_directory(directory)

    def remove_sent_turns(
        self,
        items: Iterable[ImportItem],
        files: Sequence[DiscoveredFile],
        client: Client,
        fingerprinter: FileFingerprinter,
    ) -> Iterator[ImportItem]:
        """Yield `items` without the turns that the service already has, and update the entries of `files`."""
        receipt_ids = [fingerprinter.build_receipt(file).id for file in files]
        stamps = {receipt_id: entry[0] for receipt_id in receipt_ids if (entry := self._read_entry(receipt_id))}
        confirmed_ids = fingerprinter.find_stored_ids(client, stamps)
        digests_by_file: dict[DiscoveredFile, tuple[set[str], set[str]]] = {}
        for item in items:
            receipt = fingerprinter.build_receipt(item.file)
            if item.file not in digests_by_file:
                stored_digests = self._read_entry(receipt.id)[1:] if receipt.id in confirmed_ids else []
                digests_by_file[item.file] = (set(stored_digests), set())
            sent_digests, current_digests = digests_by_file[item.file]
            if isinstance(item, SessionLine):
                yield replace(item, line=_remove_turns(sent_digests, item.line, current_digests))
                continue
            del digests_by_file[item.file]
            if not item.failure:
                (self._directory / receipt.id).write_text(
                    "\n".join([receipt.stamp, *current_digests]), encoding="ascii"
                )
            yield item

    def _read_entry(self, receipt_id: str) -> list[str]:
        file = self._directory / receipt_id
        return file.read_text(encoding="ascii", errors="replace").split() if file.exists() else []


def _remove_turns(sent_digests: set[str], line: bytes, current_digests: set[str]) -> bytes:
    """Return the session `line` without the turns in `sent_digests`. Add all its turns' digests to
    `current_digests`.
    """
    fields = _FIELDS_DECODER.decode(line)
    if "started_at" not in fields or bytes(fields["agent"]) == _PLAIN_AGENT:
        # The service needs the first turn to distinguish such a session from another one with the same id.
        return line
    turns = _TURNS_DECODER.decode(fields.get("turns", b"[]"))
    digests = [hashlib.blake2b(bytes(fields["id"]) + bytes(turn), digest_size=12).hexdigest() for turn in turns]
    current_digests.update(digests)
    new_turns = [turn for turn, digest in zip(turns, digests, strict=True) if digest not in sent_digests]
    return line if len(new_turns) == len(turns) else msgspec.json.encode({**fields, "turns": new_turns})
