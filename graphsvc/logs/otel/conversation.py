"""Converts one agent's spans into turns. A tool call may appear as a message part, as a span, or as both."""

from collections import defaultdict, deque
from typing import Any

from graphsvc.domain.sessions import Outcome, RequestUsage, Speaker
from graphsvc.logs.decoding import parse_embedded_json
from graphsvc.logs.otel.messages import extract_input_messages, extract_output_messages, filter_parts, join_text_parts
from graphsvc.logs.otel.spans import Span
from graphsvc.logs.results import extract_result_text, record_result
from graphsvc.logs.tools import describe_call
from graphsvc.logs.transcript import ModelRequest, OpenCall, Transcript
from graphsvc.logs.usage import Usage

_USAGE_ATTRIBUTES = {
    "prompt_tokens": ("input_tokens", "prompt_tokens"),
    "completion_tokens": ("output_tokens", "completion_tokens"),
    "cached_tokens": ("cache_read.input_tokens", "cache_read_input_tokens", "cached_tokens", "input_tokens.cached"),
    "cache_write_input_tokens": (
        "cache_creation.input_tokens",
        "cache_write.input_tokens",
        "cache_creation_input_tokens",
        "cache_write_input_tokens",
        "input_tokens.cache_write",
    ),
}
"""For each field of `Usage`, its names after `gen_ai.usage.` in the conventions and in instrumentation libraries."""


class Conversation:
    def __init__(self, speaker: Speaker) -> None:
        self.transcript = Transcript()
        self._speaker = speaker
        self._trace_id: str | None = None
        self._prompts: list[str] = []
        self._calls_without_span: dict[str, OpenCall] = {}
        self._call_ids_by_tool: defaultdict[str, deque[str]] = defaultdict(deque)

    def add_span(self, span: Span, *, wraps_request: bool) -> None:
        """Add `span`, in start order. If it `wraps_request`, the child span counts the tokens instead."""
        self.transcript.current_time = span.started_at
        if span.trace_id != self._trace_id:
            self._trace_id = span.trace_id
            self.transcript.begin_turn(span.id, "", self._speaker)
        if span.operation == "execute_tool":
            self._add_tool_span(span)
        else:
            self._add_input(span)
            self._add_output(span, None if wraps_request else _extract_usage(span))
        turn = self.transcript.turns[-1]
        turn.ended_at = span.ended_at or turn.ended_at

    def _add_input(self, span: Span) -> None:
        """Take tool results and the latest prompt from the history that `span` sent to the model."""
        messages = extract_input_messages(span)
        for part in filter_parts(messages, "tool_call_response"):
            call = self.transcript.calls.get(str(part.get("id")))
            if call and not call.output and call.outcome is not Outcome.FAILED:
                _record_tool_result(call, part.get("response", part.get("result")), None)
        prompts = [text for message in messages if message["role"] == "user" and (text := join_text_parts([message]))]
        if not prompts:
            return
        turn = self.transcript.turns[-1]
        if not turn.prompt:
            turn.prompt = prompts[-1]
        elif prompts[-1] != turn.prompt or len(prompts) > len(self._prompts):
            self.transcript.begin_turn(span.id, prompts[-1], self._speaker)
        self._prompts = prompts

    def _add_output(self, span: Span, usage: RequestUsage | None) -> None:
        messages, turn = extract_output_messages(span), self.transcript.extend_turn()
        request = ModelRequest(usage=usage, timestamp=span.started_at)
        model = span.attributes.get("gen_ai.request.model")
        self.transcript.model = self.transcript.model or (str(model) if model else None)
        turn.reply = join_text_parts(messages) or turn.reply
        turn.requests.append(request)
        for index, part in enumerate(filter_parts(messages, "tool_call")):
            call_id = str(part.get("id") or f"{span.id}/{index}")
            if part.get("name") and call_id not in self._calls_without_span:
                call = describe_call(call_id, str(part["name"]), part.get("arguments"))
                self._calls_without_span[call_id] = call
                self._call_ids_by_tool[call.tool].append(call_id)
                self.transcript.add_call(call)
                request.calls.append(call)

    def _add_tool_span(self, span: Span) -> None:
        attributes = span.attributes
        tool = str(attributes.get("gen_ai.tool.name") or span.name.removeprefix("execute_tool ") or "tool")
        call_id = str(attributes.get("gen_ai.tool.call.id") or self._pop_unanswered_call_id(tool) or span.id)
        arguments = attributes.get("gen_ai.tool.call.arguments", attributes.get("gcp.vertex.agent.tool_call_args"))
        call = self._calls_without_span.pop(call_id, None)
        if call is None:
            call = describe_call(call_id, tool, arguments)
            self.transcript.add_call(call)
            # Without logged messages, the latest request is taken to have made the call.
            for request in self.transcript.turns[-1].requests[-1:]:
                request.calls.append(call)
        call.started_at, call.ended_at = span.started_at, span.ended_at
        result = attributes.get("gen_ai.tool.call.result", attributes.get("gcp.vertex.agent.tool_response"))
        _record_tool_result(call, result, span.error)

    def _pop_unanswered_call_id(self, tool: str) -> str | None:
        """Return the id of the earliest call of `tool` that has neither a span nor a result."""
        call_ids = self._call_ids_by_tool[tool]
        while call_ids:
            if (call := self._calls_without_span.get(call_id := call_ids.popleft())) and not call.output:
                return call_id
        return None


def _record_tool_result(call: OpenCall, result: Any, error: str | None) -> None:
    has_failed = error is not None
    match parse_embedded_json(result) if isinstance(result, str) else result:
        case {"content": list(content), "isError": bool(is_error)}:
            result, has_failed = content, has_failed or is_error
    record_result(call, extract_result_text(result) or error or "", has_failed or None)


def _extract_usage(span: Span) -> RequestUsage:
    counts = {
        field: next(filter(None, (span.attributes.get(f"gen_ai.usage.{name}") for name in names)), None)
        for field, names in _USAGE_ATTRIBUTES.items()
    }
    model = span.attributes.get("gen_ai.response.model") or span.attributes.get("gen_ai.request.model")
    return Usage(**counts).normalize(str(model or ""))
