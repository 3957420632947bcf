"""The JSON shapes of chat messages and logged API requests. Undeclared fields are skipped when decoding."""

from typing import Any

from msgspec import Struct

from graphsvc.logs.usage import Usage


class Function(Struct, gc=False):
    name: str | None = None
    arguments: Any = None
    input: Any = None


class ToolCall(Function, gc=False):
    id: str | int | None = None
    function: Function | None = None
    custom: Function | None = None
    args: Any = None


class Message(Function, gc=False):
    """A chat message of OpenAI or Anthropic, an item of OpenAI's Responses, or a whole response."""

    role: str | None = None
    type: str | None = None
    content: Any = None
    tool_calls: list[ToolCall] | None = None
    function_call: Function | None = None
    tool_call_id: str | int | None = None
    call_id: str | None = None
    output: Any = None
    is_error: bool | None = None
    timestamp: str | float | None = None
    model: str | None = None
    usage: Usage | None = None


class Choice(Struct, gc=False):
    message: Message | None = None


class Document(Message, gc=False):
    """A session, a logged request with or without its response, or one message."""

    id: str | int | None = None
    session_id: str | int | None = None
    conversation_id: str | int | None = None
    messages: list[Message] | None = None
    project: str | None = None
    cwd: str | None = None
    started_at: str | float | None = None
    success: bool | float | str | None = None
    request: Document | str | None = None
    response: Document | str | None = None
    choices: list[Choice] = []
    previous_response_id: str | None = None
    conversation: Any = None
    created_at: Any = None
