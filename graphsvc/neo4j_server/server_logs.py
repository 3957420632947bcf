"""Reads the managed server's logs to find whether it started, and the cause if it did not."""

import json
import re
from pathlib import Path

from graphsvc.domain.errors import UnavailableError
from graphsvc.neo4j_server.layout import Layout

EXTERNAL_SERVER_HINT = "or set GRAPHSVC_NEO4J_URI to use an external Neo4j server"
_EXCEPTION_MESSAGE = re.compile(r"^(?:Caused by: )?(?:[\w.$]+(?:Exception|Error): )+(.+)", re.MULTILINE)
# debug.log has one JSON object on each line.
_STACK_TRACE_PROPERTY = re.compile(r'"stacktrace":("(?:[^"\\]|\\.)*")')


def has_finished_starting(layout: Layout) -> bool:
    return " Started.\n" in _read_log(layout.server_log)


def has_port_conflict(layout: Layout) -> bool:
    return "already in use" in _read_log(layout.server_log)


def create_start_error(layout: Layout, summary: str) -> UnavailableError:
    """Return an error whose message is `summary`, the cause found in the logs, and how to recover."""
    return UnavailableError(
        f"{summary}: {_extract_failure_cause(layout).rstrip('.')}. Its logs are in {layout.logs}. "
        f"Remove the cause and run `graphsvc up` again, {EXTERNAL_SERVER_HINT}."
    )


def _extract_failure_cause(layout: Layout) -> str:
    """Return the two innermost exception messages of the first log that has any, or else the last console lines."""
    stack_traces = "\n".join(map(json.loads, _STACK_TRACE_PROPERTY.findall(_read_log(layout.debug_log))))
    for text in (_read_log(layout.console_log), _read_log(layout.server_log), stack_traces):
        if causes := _EXCEPTION_MESSAGE.findall(text):
            # The innermost message alone can lack context, as in "Missing numeric value".
            *_, outer, inner = ["", *(cause.rstrip(".") for cause in causes)]
            return f"{outer} ({inner})" if outer and inner not in outer else str(outer or inner)
    console_lines = [
        line for line in _read_log(layout.console_log).splitlines() if line.strip() and not line.startswith("\t")
    ]
    return " ".join(console_lines[-2:]) or "the process was killed, or the start timed out"


def _read_log(log_file: Path) -> str:
    return log_file.read_text(encoding="utf-8", errors="replace") if log_file.exists() else ""
