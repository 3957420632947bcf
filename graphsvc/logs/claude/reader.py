"""Reads a Claude Code transcript into one session for the main thread and one for each subagent."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import msgspec

from graphsvc.domain.sessions import Session
from graphsvc.logs.claude.conversation import Conversation
from graphsvc.logs.claude.progress import PROGRESS_RECORD_TYPE, SubagentProgress
from graphsvc.logs.claude.queue import QUEUE_RECORD_TYPE
from graphsvc.logs.claude.records import Record
from graphsvc.logs.content import extract_text
from graphsvc.logs.source import Source

_DECODER = msgspec.json.Decoder(Record)
_USED_TYPES = {"user", "assistant", "attachment", QUEUE_RECORD_TYPE}
_MAIN_AGENT_ID = ""


def recognises(record: dict[str, Any]) -> bool:
    if "type" in record and ("sessionId" in record or "leafUuid" in record or "snapshot" in record):
        return True
    return "uuid" in record and "parentUuid" in record


def read(source: Source) -> Iterator[Session]:
    conversations: defaultdict[str, Conversation] = defaultdict(Conversation)
    sidechains = _SidechainResolver(source.stem)
    progress = SubagentProgress()
    session_id = forked_from = None
    for record in source.records(_DECODER, _USED_TYPES):
        agent_id = sidechains.resolve_agent_id(record) if record.is_sidechain else _MAIN_AGENT_ID
        if record.subtype == "local_command" and agent_id in conversations:
            conversations[agent_id].add_local_output(extract_text(record.content))
        if record.type == PROGRESS_RECORD_TYPE and progress.add_record(record):
            continue
        if record.type not in _USED_TYPES:
            source.ignored_records[record.type] += 1
            continue
        if record.type == QUEUE_RECORD_TYPE:
            conversations[_MAIN_AGENT_ID].queue.apply_operation(record)
            continue
        session_id = session_id or record.session_id
        if record.forked_from:
            forked_from = forked_from or record.forked_from.session_id
        conversations[agent_id].add_record(record)
    session_id = session_id or source.stem or "unnamed"
    if main_conversation := conversations.pop(_MAIN_AGENT_ID, None):
        yield main_conversation.finish(session_id, forked_from if forked_from and forked_from != session_id else None)
    for agent_id, conversation in (dict(progress.iterate_conversations(source.path)) | conversations).items():
        yield conversation.finish(f"{session_id}/{agent_id}", session_id)


class _SidechainResolver:
    """Assigns sidechain records to subagents.

    Early clients interleave several subagents without ids. There, the uuid of a subagent's first record is its
    id.
    """

    def __init__(self, file_stem: str) -> None:
        self._file_agent_id = file_stem.removeprefix("agent-") if file_stem.startswith("agent-") else None
        self._agent_ids_by_uuid: dict[str | None, str] = {}

    def resolve_agent_id(self, record: Record) -> str:
        if explicit_id := record.agent_id or self._file_agent_id:
            return explicit_id
        agent_id = self._agent_ids_by_uuid.get(record.parent_uuid) or record.uuid or "sidechain"
        if record.uuid:
            self._agent_ids_by_uuid[record.uuid] = agent_id
        return agent_id
