"""The JSON shapes of pi's session entries. Undeclared fields are skipped when decoding."""

from typing import Any

from msgspec import Struct, field

from graphsvc.domain.sessions import RequestUsage
from graphsvc.logs.usage import parse_token_count


class Tokens(Struct, gc=False, rename="camel"):
    """`input` excludes both cache counts, and `output` includes reasoning."""

    input: Any = None
    output: Any = None
    cache_read: Any = None
    cache_write: Any = None
    cache_write_1h: Any = field(default=None, name="cacheWrite1h")

    def normalize(self, model: str | None) -> RequestUsage:
        write_count = parse_token_count(self.cache_write)
        return RequestUsage(
            model=model or "",
            input_tokens=parse_token_count(self.input),
            output_tokens=parse_token_count(self.output),
            cache_read_tokens=parse_token_count(self.cache_read),
            cache_write_tokens=write_count,
            cache_write_1h_tokens=min(parse_token_count(self.cache_write_1h), write_count),
        )


class Block(Struct, gc=False):
    """A part of a message's content, or a call that another tool made."""

    type: str = ""
    text: str | None = None
    id: str | None = None
    name: str | None = None
    arguments: Any = None
    status: str | None = None
    error: str | None = None


class NestedCalls(Struct, gc=False):
    calls: list[Block] = []


class Message(Struct, gc=False, rename="camel"):
    role: str = ""
    content: str | list[Block] | None = None
    sections: dict[str, str | None] | None = None
    model: str | None = None
    usage: Tokens | None = None
    stop_reason: str | None = None
    tool_call_id: str | None = None
    is_error: bool | None = None
    nested_calls: NestedCalls | None = None

    @property
    def blocks(self) -> list[Block]:
        return [Block("text", self.content)] if isinstance(self.content, str) else self.content or []

    @property
    def text(self) -> str:
        return "\n".join(block.text for block in self.blocks if block.type == "text" and block.text)


class Entry(Struct, gc=False, rename="camel"):
    """The session's header, or a node of its tree."""

    type: str
    id: str | None = None
    timestamp: str | float | None = None
    message: Message | None = None
    model: str | None = None
    usage: Tokens | None = None
    cwd: str | None = None
    parent_session: str | None = None
    branched_from: str | None = None
    """The name of `parent_session` in version 1."""
