"""The format-independent model of an agent's log. These are the stored facts; all else is derived from them.


Times are seconds since the Unix epoch, and None where the log has none.
"""

from enum import StrEnum
from typing import Annotated, Any

from msgspec import Meta, Struct

from graphsvc.domain.shells import Shell

MAX_NAME_LENGTH = 300
PLAIN_AGENT = "messages"
"""`Session.agent` for a log of chat messages, whose session and call ids any program may have chosen."""
LAST_INSTANT = 32_503_680_000.0
MAX_COUNT = 2**40

Name = Annotated[str, Meta(min_length=1, max_length=MAX_NAME_LENGTH)]
Instant = Annotated[float, Meta(ge=0, le=LAST_INSTANT)]
Count = Annotated[int, Meta(ge=0, le=MAX_COUNT)]


class Outcome(StrEnum):
    OK = "ok"
    FAILED = "failed"
    REJECTED = "rejected"
    BLOCKED = "blocked"
    INTERRUPTED = "interrupted"
    UNKNOWN = "unknown"


class Speaker(StrEnum):
    """Who wrote a turn's prompt: a person, a model instructing its subagent, or the agent's client (the harness)."""

    PERSON = "person"
    AGENT = "agent"
    HARNESS = "harness"


class Call(Struct, frozen=True, omit_defaults=True):
    """One tool call with its result. `outcome` is what the log states; analysis also reads `output`."""

    id: str
    tool: str
    outcome: Outcome = Outcome.UNKNOWN
    command: str | None = None
    """The shell line, for a shell tool of any name."""
    paths: tuple[str, ...] = ()
    """The files that a file tool reads or changes."""
    arguments: dict[str, Any] = {}
    """The other arguments, without file contents."""
    cwd: str | None = None
    """Set only where it differs from the session's."""
    exit_code: int | None = None
    output: str = ""
    feedback: str = ""
    """What a person typed when rejecting the call."""
    started_at: Instant | None = None
    ended_at: Instant | None = None
    tokens: Count = 0
    """The call's share of the tokens of the model request that made it."""
    shell: Shell | None = None
    """The shell that the log names for `command`. It is no part of any id or digest."""


class Instructions(Struct, frozen=True):
    """What is kept of a skill, an instruction file or a memory note that the agent loaded or wrote."""

    path: str
    commands: tuple[str, ...]
    after_calls: Count = 0
    """The number of the turn's calls that were made before the file was loaded."""
    lines: tuple[str, ...] = ()
    """The lines of prose that it read in a main instruction file, or added to one or to a memory note."""


class RequestUsage(Struct, frozen=True, omit_defaults=True, gc=False):
    """The tokens of one model request. Input, output, cache-read and cache-write counts do not overlap."""

    model: str = ""
    input_tokens: Count = 0
    output_tokens: Count = 0
    """With reasoning tokens."""
    cache_read_tokens: Count = 0
    cache_write_tokens: Count = 0
    cache_write_1h_tokens: Count = 0
    """The part of `cache_write_tokens` that is cached for an hour, at a higher price."""
    service_tier: str = ""
    """`fast`, `priority`, `flex` or `batch`; empty for the standard tier."""
    timestamp: Instant | None = None
    call_indexes: tuple[Count, ...] = ()
    """The indexes in `Turn.calls` of the calls that the response made."""
    key: str = ""
    """For a request without calls, an identifier that only its copies in forks and resumed sessions share."""
    is_session_total: bool = False
    """Whether it sums all the requests of a log that has no counts for each. `Turn.tokens` omits it."""

    @property
    def tokens(self) -> int:
        """Uncached input plus output."""
        return self.input_tokens + self.cache_write_tokens + self.output_tokens


class Turn(Struct, frozen=True, omit_defaults=True):
    """One prompt with its calls and reply. A session's turns are in order of `started_at`, then `position`."""

    id: Name
    """Unique in its session, and the same each time that the log is read, however the log has grown."""
    position: Count
    prompt: str = ""
    speaker: Speaker = Speaker.PERSON
    calls: tuple[Call, ...] = ()
    reply: str = ""
    """The agent's last message in the turn."""
    skills: tuple[str, ...] = ()
    """The skills and slash commands that were loaded."""
    interrupted: bool = False
    tokens: Count = 0
    """Uncached input tokens plus output tokens."""
    started_at: Instant | None = None
    ended_at: Instant | None = None
    origin: str | None = None
    """An identifier that the copies of this turn in forks and resumed sessions share, and no other turn has."""
    instructions: tuple[Instructions, ...] = ()
    requests: tuple[RequestUsage, ...] = ()
    """Empty although `tokens` is not 0 if the sender gave only that total, as release 0.1.0 did."""


class Session(Struct, frozen=True, omit_defaults=True, tag="session"):
    """One conversation, or the part of it that one file holds: parts with the same id are merged turn by turn."""

    id: Name
    agent: Name
    turns: tuple[Turn, ...] = ()
    parent_id: Name | None = None
    """The session that this one is a subagent, fork or continuation of."""
    native_ids: bool = False
    """Whether the agent made the call ids, so that a call seen again in another session is a copy."""
    project: Name | None = None
    """The project, if a person or the log names it explicitly."""
    remote: Name | None = None
    """The git remote as `host/owner/name`."""
    repository: str | None = None
    """The directory that contains git's common directory."""
    checkout: str | None = None
    """The top directory of the work tree."""
    cwd: str | None = None
    branch: str | None = None
    author: Name | None = None
    machine: Name | None = None
    model: str | None = None
    started_at: Instant | None = None
    success: bool | None = None
    """Whether the whole session succeeded, if the log states it."""
    advised: bool = False
    """Whether a hook gave the agent context during the session."""
    sent_by_agent: bool = False
    """Set by the service: whether only agents' tokens have sent this session."""
    prefix_ids: tuple[Name, ...] = ()
    """For a log that states no id: the content-derived id that the session had after each of its messages."""


class LogFile(Struct, frozen=True, tag="file"):
    """The fingerprint of an imported file, sent after its sessions. Imports skip the file while `stamp` is equal."""

    id: Name
    name: Name
    stamp: Name
    session_ids: tuple[Name, ...] = ()
