"""Converts a list of OpenAI or Anthropic messages into turns, and matches tool results to their calls."""

from collections import defaultdict, deque
from collections.abc import Iterator
from typing import Any

from graphsvc.domain.errors import InvalidInputError
from graphsvc.domain.sessions import Outcome, Speaker
from graphsvc.logs.chat_messages.records import Message
from graphsvc.logs.claude.prompts import extract_prompt
from graphsvc.logs.results import extract_part_texts, extract_result_text, normalize_parts, record_result
from graphsvc.logs.timestamps import parse_timestamp
from graphsvc.logs.tools import describe_call
from graphsvc.logs.transcript import ModelRequest, OpenCall, Transcript

_ROLES = {
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "ai", "model"), "assistant"),
    **dict.fromkeys(("tool", "function"), "tool"),
    **dict.fromkeys(("system", "developer"), "system"),
}


def build_transcript(messages: list[Message]) -> Transcript:
    builder = _TranscriptBuilder()
    for index, message in enumerate(messages):
        try:
            builder.add_message(message)
        except InvalidInputError as error:
            raise InvalidInputError(f"message {index + 1}: {error}") from None
    return builder.transcript


class _TranscriptBuilder:
    def __init__(self) -> None:
        self.transcript = Transcript()
        self._pending_calls: dict[tuple[str, str | None], deque[OpenCall]] = {}
        self._call_count = 0

    def add_message(self, message: Message) -> None:
        self.transcript.current_time = parse_timestamp(message.timestamp)
        match _resolve_role(message):
            case "user":
                self._add_user_message(message)
            case "assistant":
                self._add_response(message)
            case "tool":
                content = message.output if message.content is None else message.content
                self._add_result(message.call_id or message.tool_call_id, message.name, content, message.is_error)

    def _add_user_message(self, message: Message) -> None:
        parts = normalize_parts(message.content)
        self._add_results(parts)
        if prompt := extract_prompt(extract_part_texts(parts)):
            turn = self.transcript.begin_turn(None, prompt.text, Speaker.PERSON)
            turn.skills.extend(prompt.skills)

    def _add_response(self, message: Message) -> None:
        parts = normalize_parts(message.content)
        turn = self.transcript.extend_turn()
        turn.reply = "\n".join(extract_part_texts(parts)).strip() or turn.reply
        self.transcript.model = self.transcript.model or message.model
        calls = [self._add_call(*tool_call) for tool_call in _iter_tool_calls(message, parts)]
        self._register_pending_calls(calls)
        self._add_results(parts)
        if message.usage:
            usage, timestamp = message.usage.normalize(message.model), self.transcript.current_time
            turn.requests.append(ModelRequest(calls=[call for _, call in calls], usage=usage, timestamp=timestamp))

    def _add_call(self, raw_id: object, tool: object, tool_input: Any) -> tuple[str, OpenCall]:
        if not tool:
            raise InvalidInputError("a tool call has no name")
        self._call_count += 1
        call_id = f"#{self._call_count}" if raw_id in (None, "") else str(raw_id)
        call = describe_call(call_id, str(tool), tool_input)
        self.transcript.add_call(call)
        return call_id, call

    def _register_pending_calls(self, calls: list[tuple[str, OpenCall]]) -> None:
        """Index `calls` by id, by tool name and under a wildcard, since a result may give either or neither.

        Each key replaces that of an earlier response, so a result goes to the latest matching response.
        """
        pending_calls: defaultdict[tuple[str, str | None], deque[OpenCall]] = defaultdict(deque)
        for call_id, call in calls:
            for key in (("id", call_id), ("tool", call.tool), ("tool", None)):
                pending_calls[key].append(call)
        self._pending_calls.update(pending_calls)

    def _add_results(self, parts: list[dict[str, Any]]) -> None:
        for part in parts:
            if str(part.get("type")).endswith("tool_result"):
                self._add_result(part.get("tool_use_id"), None, part.get("content"), part.get("is_error"))

    def _add_result(self, raw_id: object, tool: str | None, content: Any, is_error: object) -> None:
        candidates = self._pending_calls.get(("tool", tool) if raw_id in (None, "") else ("id", str(raw_id)))
        while candidates:
            call = candidates.popleft()
            if call.outcome is Outcome.UNKNOWN:
                self.transcript.extend_turn()
                call.ended_at = self.transcript.current_time
                record_result(call, extract_result_text(content), is_error)
                return


def _iter_tool_calls(message: Message, parts: list[dict[str, Any]]) -> Iterator[tuple[object, object, Any]]:
    """Yield the id, tool name and input of each call in `message`."""
    for part in parts:
        if str(part.get("type")).endswith("tool_use"):
            yield part.get("id"), part.get("name"), part.get("input")
    for call in message.tool_calls or ():
        function = call.function or call.custom or call
        yield call.id, function.name, function.arguments or function.input or call.args
    if single_call := message.function_call or (None if message.role else message):
        yield message.call_id, single_call.name, single_call.arguments or single_call.input


def _resolve_role(message: Message) -> str:
    """Return user, assistant, tool or system. A Responses item has no role, so its type decides."""
    if message.role is None and message.type:
        if message.type in ("function_call", "custom_tool_call"):
            return "assistant"
        if message.type.endswith("_call_output"):
            return "tool"
        return "system"
    if role := _ROLES.get((message.role or "").strip().lower()):
        return role
    raise InvalidInputError('"role" must be user, assistant, tool, system or developer')
