"""The JSON shapes of Copilot CLI's events. Undeclared fields are skipped when decoding."""

from typing import Any

from msgspec import Struct, field

from graphsvc.domain.sessions import RequestUsage
from graphsvc.logs.usage import Usage


class Context(Struct, gc=False, rename="camel"):
    cwd: str | None = None
    branch: str | None = None
    repository: str | None = None
    repository_host: str | None = None


class ToolRequest(Struct, gc=False, rename="camel"):
    tool_call_id: str
    name: str
    arguments: Any = None


class Result(Struct, gc=False):
    """A tool's result, or the answer to a permission request."""

    content: str | None = None
    kind: str | None = None
    feedback: str | None = None


class Error(Struct, gc=False):
    message: str | None = None
    code: Any = None


class ShellStatus(Struct, gc=False, rename="camel"):
    shell_id: str | int | None = None
    exit_code: Any = None


class Tokens(Struct, gc=False, rename="camel"):
    """`input_tokens` includes both cache counts."""

    model: str | None = None
    api_call_id: str | None = None
    input_tokens: Any = None
    output_tokens: Any = None
    cache_read_tokens: Any = None
    cache_write_tokens: Any = None

    def normalize(self, model: str | None) -> RequestUsage:
        return Usage(
            input_tokens=self.input_tokens,
            output_tokens=self.output_tokens,
            cached_input_tokens=self.cache_read_tokens,
            cache_write_input_tokens=self.cache_write_tokens,
        ).normalize(model)


class RequestTotals(Struct, gc=False):
    count: Any = None


class ModelTotals(Struct, gc=False):
    requests: RequestTotals = field(default_factory=RequestTotals)
    usage: Tokens = field(default_factory=Tokens)


class Data(Struct, gc=False, rename="camel"):
    """The payload fields of all the event types that are read."""

    session_id: str | None = None
    start_time: str | float | None = None
    detached_from_spawning_parent_session_id: str | None = None
    context: Context | None = None
    cwd: str | None = None
    selected_model: str | None = None
    new_model: str | None = None
    model: str | None = None
    content: str | None = None
    source: str | None = None
    is_autopilot_continuation: bool | None = None
    api_call_id: str | None = None
    output_tokens: Any = None
    usage: Tokens | None = None
    model_metrics: dict[str, ModelTotals] | None = None
    tool_requests: list[ToolRequest] | None = None
    tool_call_id: str | None = None
    parent_tool_call_id: str | None = None
    tool_name: str | None = None
    arguments: Any = None
    success: bool | None = None
    result: Result | str | None = None
    error: Error | str | None = None
    shell_execution: ShellStatus | None = None
    kind: ShellStatus | str | None = None
    name: str | None = None
    path: str | None = None
    output: Any = None


class Event(Struct, gc=False, rename="camel"):
    type: str
    data: Data = field(default_factory=Data)
    id: str | None = None
    timestamp: str | float | None = None
    agent_id: str | None = None
    checkpoint: bool | None = None
    """Whether the event repeats one from an earlier file of the session."""
