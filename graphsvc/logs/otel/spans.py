"""Decodes OTLP JSON into spans whose attributes are plain Python values."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct, field

from graphsvc.logs.source import Source
from graphsvc.logs.timestamps import parse_timestamp

_MODEL_OPERATIONS = ("chat", "generate_content", "text_completion", "completion")


class _Value(Struct, gc=False, rename="camel"):
    string_value: str | None = None
    int_value: int | str | None = None
    double_value: float | str | None = None
    bool_value: bool | None = None
    array_value: _Array | None = None
    kvlist_value: _Pairs | None = None

    def to_python(self) -> Any:
        if self.string_value is not None:
            return self.string_value
        if self.array_value:
            return [value.to_python() for value in self.array_value.values]
        if self.kvlist_value:
            return _convert_attributes(self.kvlist_value.values)
        if isinstance(self.int_value, str) and self.int_value.removeprefix("-").isdecimal():
            return int(self.int_value[:20])
        return next(
            (scalar for scalar in (self.int_value, self.double_value, self.bool_value) if scalar is not None), None
        )


class _Pair(Struct, gc=False):
    key: str
    value: _Value | None = None


class _Array(Struct, gc=False):
    values: list[_Value] = []


class _Pairs(Struct, gc=False):
    values: list[_Pair] = []


class _Event(Struct, gc=False):
    name: str = ""
    attributes: list[_Pair] = []


class _Status(Struct, gc=False):
    code: int | str = 0
    message: str = ""


class _Span(Struct, gc=False, rename="camel"):
    trace_id: str
    span_id: str
    parent_span_id: str | None = None
    name: str = ""
    start_time_unix_nano: str | float | None = None
    end_time_unix_nano: str | float | None = None
    attributes: list[_Pair] = []
    events: list[_Event] = []
    status: _Status = field(default_factory=_Status)


class _Scope(Struct, gc=False):
    spans: list[_Span] = []


class _Resource(Struct, gc=False, rename="camel"):
    scope_spans: list[_Scope] = []
    instrumentation_library_spans: list[_Scope] = []


class _Export(Struct, gc=False, rename="camel"):
    resource_spans: list[_Resource] = []
    batches: list[_Resource] = []


class Span(Struct, gc=False):
    trace_id: str
    id: str
    parent_id: str | None
    name: str
    started_at: float | None
    ended_at: float | None
    attributes: dict[str, Any]
    events: list[tuple[str, dict[str, Any]]]
    error: str | None

    @property
    def conversation_id(self) -> str:
        """Empty if the span has none."""
        return str(self.attributes.get("gen_ai.conversation.id") or "")

    @property
    def operation(self) -> str:
        """The GenAI operation name, with every kind of model request normalized to `chat`."""
        name = str(self.attributes.get("gen_ai.operation.name") or self.attributes.get("llm.request.type"))
        return "chat" if name in _MODEL_OPERATIONS else name


_DECODER = msgspec.json.Decoder(_Export)


def iter_spans(source: Source) -> Iterator[Span]:
    for export in source.records(_DECODER):
        for resource in export.resource_spans + export.batches:
            for scope in resource.scope_spans + resource.instrumentation_library_spans:
                yield from map(_convert_span, scope.spans)


def _convert_span(span: _Span) -> Span:
    attributes = _convert_attributes(span.attributes)
    has_failed = span.status.code in (2, "STATUS_CODE_ERROR") or "error.type" in attributes
    return Span(
        span.trace_id,
        span.span_id,
        span.parent_span_id,
        span.name,
        parse_timestamp(span.start_time_unix_nano),
        parse_timestamp(span.end_time_unix_nano),
        attributes,
        [(event.name, _convert_attributes(event.attributes)) for event in span.events],
        (span.status.message or str(attributes.get("error.type", "Error"))) if has_failed else None,
    )


def _convert_attributes(pairs: list[_Pair]) -> dict[str, Any]:
    return {pair.key: pair.value and pair.value.to_python() for pair in pairs}
