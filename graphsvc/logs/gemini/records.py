"""The JSON shapes of Gemini CLI's chat records. Undeclared fields are skipped when decoding."""

from typing import Any

from msgspec import Struct, field

from graphsvc.domain.sessions import RequestUsage
from graphsvc.logs.content import Content
from graphsvc.logs.usage import parse_token_count, sum_token_counts


class Response(Struct, gc=False):
    output: Any = None
    error: Any = None


class FunctionResponse(Struct, gc=False):
    id: str | None = None
    response: Response | None = None


class ResultPart(Struct, gc=False, rename="camel"):
    function_response: FunctionResponse | None = None


class ToolCall(Struct, gc=False):
    id: str
    name: str
    args: Any = None
    status: str = ""
    timestamp: str | float | None = None
    description: str | None = None
    result: list[ResultPart | str] | ResultPart | str | None = None


class Tokens(Struct, gc=False):
    input: Any = None
    output: Any = None
    cached: Any = None
    thoughts: Any = None
    tool: Any = None

    def normalize(self, model: str | None) -> RequestUsage:
        """`input` includes `cached` but not `tool`, and `output` does not include `thoughts`."""
        cached_count = parse_token_count(self.cached)
        return RequestUsage(
            model=model or "",
            input_tokens=sum_token_counts(parse_token_count(self.input) - cached_count, self.tool),
            output_tokens=sum_token_counts(self.output, self.thoughts),
            cache_read_tokens=cached_count,
        )


class Record(Struct, gc=False, rename="camel"):
    """A message, a header, a change to either, or the older form's whole session."""

    id: str | None = None
    type: str = ""
    timestamp: str | float | None = None
    content: Content = None
    display_content: Content = None
    model: str | None = None
    tokens: Tokens | None = None
    tool_calls: list[ToolCall] | None = None
    session_id: str | None = None
    project_hash: str | None = None
    start_time: str | float | None = None
    kind: str | None = None
    messages: list[Record] | None = None
    changes: Record | None = field(default=None, name="$set")
