"""Recovers the token usage of subagents from the `progress` records in their parent's transcript.

These records repeat a subagent's messages, so they are used only if its own transcript is missing. The session has
the ids that the subagent's transcript would give it, so importing that file later replaces it.
"""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import msgspec

from graphsvc.domain.errors import InvalidInputError
from graphsvc.logs.claude.conversation import Conversation
from graphsvc.logs.claude.records import Message, Record
from graphsvc.logs.decoding import decode_json
from graphsvc.logs.usage import Usage

PROGRESS_RECORD_TYPE = "progress"


class _Block(msgspec.Struct, gc=False):
    type: str = ""


class _Message(msgspec.Struct, gc=False):
    id: str | None = None
    model: str | None = None
    content: str | list[_Block] = ""
    usage: Usage | None = None


class _SubagentRecord(msgspec.Struct, gc=False):
    type: str = ""
    uuid: str | None = None
    timestamp: str | float | None = None
    message: _Message | None = None


class _Progress(msgspec.Struct, gc=False, rename="camel"):
    agent_id: str = ""
    prompt: str = ""
    message: _SubagentRecord | None = None


_DECODER = msgspec.json.Decoder(_Progress)


class SubagentProgress:
    def __init__(self) -> None:
        self._records_by_agent_id: defaultdict[str, list[Record]] = defaultdict(list)

    def add_record(self, record: Record) -> bool:
        """Keep the prompt or the usage in a `progress` record. Return False if it is not about a subagent."""
        try:
            progress = decode_json(_DECODER, bytes(record.data) or b"{}")
        except InvalidInputError:
            return False
        if not (progress.agent_id and (nested := progress.message) and (message := nested.message)):
            return False
        if nested.type == "assistant":
            reduced_message = Message(message.id, message.model, usage=message.usage)
        elif isinstance(message.content, str) or all(block.type != "tool_result" for block in message.content):
            reduced_message = Message(content=progress.prompt)
        else:
            return True
        self._records_by_agent_id[progress.agent_id].append(
            Record(
                type=nested.type,
                uuid=nested.uuid,
                timestamp=nested.timestamp or record.timestamp,
                cwd=record.cwd,
                git_branch=record.git_branch,
                is_sidechain=True,
                message=reduced_message,
            )
        )
        return True

    def iterate_conversations(self, parent_path: Path | None) -> Iterator[tuple[str, Conversation]]:
        """Yield each subagent that has no transcript next to `parent_path`, with its id. It has no calls or replies."""
        for agent_id, records in self._records_by_agent_id.items():
            if not (parent_path and _has_transcript(parent_path, agent_id)):
                conversation = Conversation()
                for record in records:
                    conversation.add_record(record)
                yield agent_id, conversation


def _has_transcript(parent_path: Path, agent_id: str) -> bool:
    directories = (parent_path.with_suffix("") / "subagents", parent_path.parent)
    return any((directory / f"agent-{agent_id}.jsonl").exists() for directory in directories)
