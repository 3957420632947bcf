"""Reads `Message` nodes, and builds their rows. A message has a `rank` while it waits for a job."""

from collections.abc import Collection, Iterable

import msgspec

from graphsvc.distillation.preferences.messages import Message
from graphsvc.distillation.preferences.repetitions import SessionMessages
from graphsvc.storage.database import Database, Row
from graphsvc.storage.derived_writer import RowKind
from graphsvc.storage.properties import build_derived_row, format_caption, format_iso_timestamp

MESSAGE_ROWS = RowKind("messages", "distillation/write_messages", "distillation/list_message_digests")
MAX_CANDIDATES = 300
MAX_COPIES = 200


class MessageTotals(msgspec.Struct, frozen=True):
    project: str
    message_count: int
    text_bytes: int
    """The size of the distinct texts."""


class MessageRepository:
    def __init__(self, database: Database, tenant: str) -> None:
        self._database, self._tenant = database, tenant

    def count_waiting_messages(self, project: str | None) -> list[MessageTotals]:
        rows = self._database.read("distillation/count_waiting_messages", tenant=self._tenant, project=project)
        return msgspec.convert(rows, list[MessageTotals])

    def list_waiting_messages(self, project: str | None, excluded_ids: Collection[str]) -> list[Message]:
        """Return more than one job's worth of messages in rank order, each with its waiting copies."""
        rows = self._database.read(
            "distillation/list_waiting_messages",
            tenant=self._tenant,
            project=project,
            excluded_ids=list(excluded_ids),
            limit=MAX_CANDIDATES,
            max_copies=MAX_COPIES,
        )
        messages = {message.id: message for message in self.find_messages(row["id"] for row in rows)}
        return [messages[row["id"]] for row in rows if row["id"] in messages]

    def find_messages(self, id_prefixes: Iterable[str]) -> list[Message]:
        """Return the messages whose id starts with one of `id_prefixes`, except those of forgotten sessions."""
        rows = self._database.read("distillation/find_messages", tenant=self._tenant, prefixes=list(id_prefixes))
        return msgspec.convert(rows, list[Message])

    def list_sessions(self, project: str | None) -> list[SessionMessages]:
        rows = self._database.read("distillation/list_message_sessions", tenant=self._tenant, project=project)
        return msgspec.convert(rows, list[SessionMessages])

    def remove_ranks(self, ids: Iterable[str]) -> None:
        self._database.write("distillation/remove_message_ranks", tenant=self._tenant, ids=list(ids))


def build_message_row(message: Message) -> Row:
    properties = {
        "name": format_caption(message.text),
        "session": message.session_id,
        "root_id": message.root_id,
        "project": message.project,
        "text": message.text,
        "text_key": message.text_key,
        "byte_count": len(message.text.encode()),
        "context": message.context,
    }
    sent_at = format_iso_timestamp(message.sent_at)
    return build_derived_row(message.id, properties=properties, sent_at=sent_at, rank=message.rank)
