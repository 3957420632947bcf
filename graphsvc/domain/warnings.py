"""The warnings that graphsvc sends to agents, and the sanitization of the log text that they quote."""

from collections.abc import Sequence
from enum import StrEnum

from msgspec import Struct

from graphsvc.domain.display import format_warning_line
from graphsvc.domain.shells import Shell


class WarningKind(StrEnum):
    PITFALL = "pitfall"
    BLAST_RADIUS = "blast_radius"
    MISSING_STEP = "missing_step"
    SKILL = "skill"
    RULE = "rule"


class AgentWarning(Struct, frozen=True):
    kind: WarningKind
    message: str
    fix: str | None = None
    id: str = ""
    """Equal for repetitions of one warning, so that they can be suppressed."""


class AgentContext(Struct, frozen=True):
    """Where the agent is working. A field is None if the caller does not know it."""

    project: str | None = None
    cwd: str | None = None
    session_id: str | None = None
    machine: str | None = None
    shell: Shell | None = None
    """The shell that runs the command in question."""


def render_warnings(warnings: Sequence[AgentWarning]) -> str:
    return "\n".join(format_warning_line(warning.message, warning.fix) for warning in warnings)


def sanitize_log_text(text: str) -> str:
    """Like `sanitize_line`, and also replace backticks, so that `text` cannot close the code span that quotes it."""
    return sanitize_line(text).replace("`", "'")


def sanitize_line(text: str) -> str:
    """Reduce `text` to one line of printable characters, and replace angle brackets so that it cannot form a tag."""
    return replace_angle_brackets(flatten_text(text))


def flatten_text(text: str) -> str:
    """Reduce `text` to one line of printable characters."""
    return " ".join("".join(character if character.isprintable() else " " for character in text).split())


def replace_angle_brackets(text: str) -> str:
    return text.replace("<", "‹").replace(">", "›")
