"""The result of one check."""

from dataclasses import dataclass
from enum import StrEnum


class Severity(StrEnum):
    OK = "ok"
    WARNING = "warning"
    """Worth knowing, but possibly intended. It does not change the exit status."""
    PROBLEM = "problem"


@dataclass(frozen=True)
class Finding:
    """The field names are the keys in `graphsvc doctor --json`."""

    check: str
    status: Severity
    detail: str
    fix: str | None = None
    """A command, or the edit to make where no command exists."""
