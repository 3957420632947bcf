"""Builds sessions that repeat one failing command and its fix, and hook events for that command."""

from tests.support.sessions import make_failed_call, make_session, make_turn

MISTAKE, FIX, ERROR = "shopctl list --colour", "shopctl list --color", "error: unknown flag --colour"


def build_repeated_mistake(**session_fields):
    turn = make_turn("List the items with shopctl", make_failed_call(MISTAKE, ERROR, 2), FIX)
    return [make_session(f"listing-{day}", turn, day=day, **session_fields) for day in range(8)]


def build_event(name, session_id="live", **fields):
    return {"hook_event_name": name, "session_id": session_id, "cwd": "/work/shop", **fields}


def build_shell_event(name, command=MISTAKE, tool="Bash", **fields):
    return build_event(name, tool_name=tool, tool_input={"command": command}, **fields)
