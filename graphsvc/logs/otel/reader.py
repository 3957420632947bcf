"""Groups OpenTelemetry GenAI spans into sessions: one for each conversation or trace, and one for each subagent."""

from collections.abc import Container, Iterator
from typing import Any

from graphsvc.domain.sessions import Session, Speaker
from graphsvc.logs.otel.conversation import Conversation
from graphsvc.logs.otel.spans import Span, iter_spans
from graphsvc.logs.source import Source

type SpanKey = tuple[str, str | None]
"""A trace id and a span id."""


def recognises(record: dict[str, Any]) -> bool:
    match record:
        case {"resourceSpans": list()} | {"batches": [{"resource": _} | {"scopeSpans": _}, *_]}:
            return True
    return False


def read(source: Source) -> Iterator[Session]:
    spans: dict[SpanKey, Span] = {(span.trace_id, span.id): span for span in iter_spans(source)}
    sorted_spans = sorted(spans.values(), key=lambda span: span.started_at or 0)
    # In reverse order, the earliest conversation id of each trace overwrites the others.
    id_by_trace = {span.trace_id: span.conversation_id for span in reversed(sorted_spans) if span.conversation_id}
    work_spans = [span for span in sorted_spans if span.operation in ("chat", "execute_tool")]
    agents = _find_nearest_ancestors(spans, {key for key, span in spans.items() if span.operation == "invoke_agent"})
    request_parents = {(span.trace_id, span.parent_id) for span in work_spans if span.operation == "chat"}
    # Frameworks wrap an agent in further agent spans, which make no requests or calls themselves.
    outer_agents = _find_nearest_ancestors(spans, {agents[span.trace_id, span.id] for span in work_spans})

    conversations: dict[tuple[str, str | None], Conversation] = {}
    for span in work_spans:
        agent = agents[span.trace_id, span.id]
        root_id = span.conversation_id or id_by_trace.get(span.trace_id, span.trace_id)
        session_id, parent_id = root_id, None
        if agent and outer_agents[agent] not in (None, agent):
            session_id, parent_id = f"{root_id}/{agent[1]}", root_id
        if (session_id, parent_id) not in conversations:
            conversations[session_id, parent_id] = Conversation(Speaker.AGENT if parent_id else Speaker.PERSON)
        conversations[session_id, parent_id].add_span(span, wraps_request=(span.trace_id, span.id) in request_parents)
    for (session_id, parent_id), conversation in conversations.items():
        yield conversation.transcript.finish(session_id, "opentelemetry", parent_id=parent_id)


def _find_nearest_ancestors(
    spans: dict[SpanKey, Span], candidates: Container[SpanKey | None]
) -> dict[SpanKey, SpanKey | None]:
    """Return the nearest of `candidates` among the ancestors of each span. Each parent link is followed once."""
    ancestors: dict[SpanKey, SpanKey | None] = {}
    for key in spans:
        path = []
        while key in spans and key not in ancestors:
            # The placeholder also ends the search in a cycle.
            ancestors[key] = None
            path.append(key)
            key = (key[0], spans[key].parent_id)
            if key in candidates:
                break
        ancestors.update(dict.fromkeys(path, key if path and key in candidates else ancestors.get(key)))
    return ancestors
