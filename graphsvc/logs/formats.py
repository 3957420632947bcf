"""The registry of log formats. The first format that recognises one of a file's first records is used."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from graphsvc.domain.sessions import Session
from graphsvc.logs import atif
from graphsvc.logs.chat_messages import reader as chat_messages
from graphsvc.logs.chat_messages import responses
from graphsvc.logs.claude import reader as claude
from graphsvc.logs.codex import reader as codex
from graphsvc.logs.copilot import reader as copilot
from graphsvc.logs.cursor import reader as cursor
from graphsvc.logs.gemini import reader as gemini
from graphsvc.logs.opencode import reader as opencode
from graphsvc.logs.otel import reader as otel
from graphsvc.logs.pi import reader as pi
from graphsvc.logs.source import Source

type Record = dict[str, Any]


class Format(NamedTuple):
    """A log format. One without `read` is recognised only so that the error can name it."""

    name: str
    recognises: Callable[[Record], bool]
    read: Callable[[Source], Iterator[Session]] | None = None


def _require_keys(*keys: str) -> Callable[[Record], bool]:
    return lambda record: all(key in record for key in keys)


def _is_jaeger(record: Record) -> bool:
    match record:
        case {"data": [{"traceID": _}, *_]}:
            return True
    return False


FORMATS = (
    Format("gemini-cli", gemini.recognises, gemini.read),
    Format("opencode", opencode.recognises, opencode.read),
    Format("copilot-cli", copilot.recognises, copilot.read),
    Format("pi", pi.recognises, pi.read),
    Format("cursor", cursor.recognises, cursor.read),
    Format("atif", atif.recognises, atif.read),
    Format("opentelemetry", otel.recognises, otel.read),
    Format("a trace in Jaeger's own JSON rather than OTLP", _is_jaeger),
    Format("the output of `codex exec --json`", lambda record: record.get("type") == "thread.started"),
    Format("the output of `claude --output-format stream-json`", _require_keys("type", "subtype", "session_id")),
    Format("Claude Code's list of typed prompts", _require_keys("display", "timestamp", "project")),
    Format("Codex's list of typed prompts", _require_keys("session_id", "ts", "text")),
    Format("Codex's index of sessions", _require_keys("id", "thread_name")),
    Format("messages", chat_messages.recognises, chat_messages.read),
    Format("claude-code", claude.recognises, claude.read),
    Format("codex", codex.recognises, codex.read),
    Format("responses", responses.recognises, chat_messages.read),
    Format("a subagent's sidecar file", lambda record: "agentType" in record or "toolUseId" in record),
)
