"""Recovers prompts that were typed during a turn. Older Claude Code versions log them only as queue operations."""

from collections import deque
from typing import NamedTuple

from graphsvc.domain.ids import compute_content_id
from graphsvc.logs.claude.records import Record
from graphsvc.logs.content import extract_text
from graphsvc.logs.timestamps import parse_timestamp

QUEUE_RECORD_TYPE = "queue-operation"
MAX_WAITING_PROMPTS = 32
"""Each record is compared with the delivered prompts that wait for their response. Older ones go to the next one."""

_NON_PROMPT_PREFIXES = ("/", "!", "{", "<")
"""Commands for the client and notices of background work wait in the same queue."""


class QueuedPrompt(NamedTuple):
    id: str
    text: str


class PromptQueue:
    """Replays the queue. `dequeue` starts a turn that has its own record; `remove` delivers to the running turn."""

    def __init__(self) -> None:
        self._pending: deque[QueuedPrompt] = deque()
        self._delivery_times: dict[QueuedPrompt, float] = {}
        self._overflow: list[QueuedPrompt] = []

    def apply_operation(self, record: Record) -> None:
        if record.operation == "enqueue":
            text = extract_text(record.content).strip()
            self._pending.append(QueuedPrompt(compute_content_id(record.timestamp, text), text))
        elif record.operation == "popAll":
            self._pending.clear()
        elif self._pending:
            prompt = self._pending.popleft()
            if record.operation == "remove" and prompt.text and not prompt.text.startswith(_NON_PROMPT_PREFIXES):
                self._delivery_times[prompt] = parse_timestamp(record.timestamp) or 0
                if len(self._delivery_times) > MAX_WAITING_PROMPTS:
                    self._overflow.append(oldest := next(iter(self._delivery_times)))
                    del self._delivery_times[oldest]

    def discard_duplicates(self, recorded_text: str) -> None:
        """Drop the delivered prompts that occur in `recorded_text`, since newer clients also log a record for each."""
        self._delivery_times = {
            prompt: delivery_time
            for prompt, delivery_time in self._delivery_times.items()
            if prompt.text not in recorded_text
        }

    def pop_delivered(self, response_time: float | None) -> list[QueuedPrompt]:
        """Remove and return the prompts delivered by `response_time`.

        Queue records are written immediately, so in the file they can precede the records of an earlier response.
        """
        delivered = [
            prompt
            for prompt, delivery_time in self._delivery_times.items()
            if response_time is None or delivery_time <= response_time
        ]
        for prompt in delivered:
            del self._delivery_times[prompt]
        overflow, self._overflow = self._overflow, []
        return overflow + delivered
