"""The JSON shapes of OpenCode 1.x and 2.x sessions. Undeclared fields are skipped when decoding."""

from typing import Any

from msgspec import Struct, field

from graphsvc.domain.sessions import RequestUsage
from graphsvc.logs.content import Content
from graphsvc.logs.usage import parse_token_count, sum_token_counts


class Times(Struct, gc=False):
    created: str | float | None = None
    completed: str | float | None = None
    ran: str | float | None = None
    start: str | float | None = None
    end: str | float | None = None


class Metadata(Struct, gc=False):
    exit: Any = None
    interrupted: Any = None


class State(Struct, gc=False):
    status: str = ""
    input: Any = None
    output: str | None = None
    content: Content = None
    error: str | dict[str, Any] | None = None
    metadata: Metadata | None = None
    time: Times = field(default_factory=Times)


class Part(Struct, gc=False):
    type: str = ""
    id: str = ""
    text: str | None = None
    synthetic: bool | None = None
    ignored: bool | None = None
    call_id: str | None = field(default=None, name="callID")
    tool: str | None = None
    name: str | None = None
    state: State | None = None
    time: Times = field(default_factory=Times)


class Cache(Struct, gc=False):
    read: Any = 0
    write: Any = 0


class Tokens(Struct, gc=False):
    input: Any = 0
    output: Any = 0
    reasoning: Any = 0
    cache: Cache = field(default_factory=Cache)
    total: Any = 0

    def normalize(self, model: str | None) -> RequestUsage:
        """`input` excludes the cache. `output` excludes `reasoning`, unless the other counts add up to `total`."""
        counts = (self.input, self.output, self.cache.read, self.cache.write)
        includes_reasoning = self.total and self.total == sum_token_counts(*counts)
        return RequestUsage(
            model=model or "",
            input_tokens=parse_token_count(self.input),
            output_tokens=sum_token_counts(self.output, 0 if includes_reasoning else self.reasoning),
            cache_read_tokens=parse_token_count(self.cache.read),
            cache_write_tokens=parse_token_count(self.cache.write),
        )


class Model(Struct, gc=False):
    id: str | None = None


class Error(Struct, gc=False):
    name: str = ""
    type: str = ""


class Skill(Struct, gc=False):
    id: str | None = None
    name: str | None = None


class Info(Struct, gc=False):
    """A message of 1.x, whose parts are stored separately, or of 2.x, which has its own `text` or `content`."""

    id: str | None = None
    role: str = ""
    time: Times = field(default_factory=Times)
    model_id: str | None = field(default=None, name="modelID")
    model: Model | None = None
    mode: str | None = None
    tokens: Tokens | None = None
    error: Error | None = None
    text: str | None = None
    name: str | None = None
    content: list[Part] = []
    skills: list[Skill | str] | None = None


class Message(Info, gc=False):
    """In 1.x, `info` and `parts`. An export of 2.x is flat: it has `type` and the fields of `Info`."""

    type: str = ""
    info: Info | None = None
    parts: list[Part] = []


class Location(Struct, gc=False):
    directory: str | None = None


class Fork(Struct, gc=False):
    session_id: str | None = field(default=None, name="sessionID")


class Header(Struct, gc=False):
    id: str
    directory: str | None = None
    parent_id: str | None = field(default=None, name="parentID")
    time: Times = field(default_factory=Times)
    fork: Fork = field(default_factory=Fork)
    location: Location = field(default_factory=Location)
    title: str | None = None


class Export(Struct, gc=False):
    info: Header
    messages: list[Message]
