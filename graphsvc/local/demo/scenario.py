"""Types that describe a fictional session independently of any agent's log format."""

from dataclasses import dataclass
from datetime import datetime, timedelta


@dataclass(frozen=True)
class Shell:
    command: str
    output: str = ""
    seconds: float = 1
    exit_code: int = 0


@dataclass(frozen=True)
class Read:
    path: str


@dataclass(frozen=True)
class Search:
    pattern: str
    matching_path: str


@dataclass(frozen=True)
class Edit:
    path: str


@dataclass(frozen=True)
class Rejected:
    """A shell command that the user rejected, with `feedback`."""

    command: str
    feedback: str


type ToolCall = Shell | Read | Search | Edit | Rejected


@dataclass(frozen=True)
class ScriptedTurn:
    prompt: str
    calls: list[ToolCall]
    reply: str


@dataclass(frozen=True)
class ScriptedSession:
    id: str
    cwd: str
    remote: str
    branch: str
    started_at: datetime
    turns: list[ScriptedTurn]


class Clock:
    """Generates the timestamps of one session."""

    MODEL_LATENCY_SECONDS = 7
    USER_DELAY_SECONDS = 95

    def __init__(self, start: datetime) -> None:
        self._now = start

    def advance(self, seconds: float) -> str:
        """Move the clock forward by `seconds`, and return its time in ISO 8601."""
        self._now += timedelta(seconds=seconds)
        return self._now.isoformat(timespec="milliseconds").replace("+00:00", "Z")
