"""Recovers the calls that a session made while the service was down, from the session's own log."""

import asyncio
from pathlib import Path

from graphsvc.api.context import run_in_thread
from graphsvc.api.hooks.events import HookEvent
from graphsvc.config.exception_logging import log_unexpected_error
from graphsvc.domain.errors import GraphsvcError
from graphsvc.domain.sessions import Call
from graphsvc.domain.warnings import AgentContext
from graphsvc.logs import read_log
from graphsvc.preflight.service import PreflightService

MAX_LOG_BYTES = 32 * 2**20
MAX_REPLAYED_CALLS = 100

_BRIEFING_EVENTS = ("SessionStart", "UserPromptSubmit", "BeforeAgent", "SessionEnd")


class CallReplayer:
    """Reads a log at most once for each session, and only if the session began before this process saw it."""

    def __init__(self) -> None:
        self._running_replays: dict[str, asyncio.Task[None]] = {}

    async def replay_missed_calls(self, event: HookEvent, preflight: PreflightService) -> None:
        """Bring the state of the session of `event` up to date, or wait for the replay that is doing so."""
        session_id = event.session_id
        # A subagent's event names its parent's log.
        if event.agent_id or not event.transcript_path:
            return
        if event.hook_event_name in _BRIEFING_EVENTS:
            if event.source in ("startup", "clear"):
                preflight.sessions.take_gap_start(session_id)
            return
        if (gap_start := preflight.sessions.take_gap_start(session_id)) is not None:
            context = AgentContext(cwd=event.cwd, session_id=session_id)
            if preflight.has_rule_checks(context):
                task = asyncio.create_task(_replay_log(Path(event.transcript_path), gap_start, context, preflight))
                self._running_replays[session_id] = task
                task.add_done_callback(lambda _: self._running_replays.pop(session_id, None))
        if replay := self._running_replays.get(session_id):
            await asyncio.shield(replay)


async def _replay_log(log: Path, gap_start: float, context: AgentContext, preflight: PreflightService) -> None:
    try:
        calls = await run_in_thread(read_finished_calls, log, context.session_id, gap_start)
        preflight.record_missed_calls(context, calls)
    except OSError, GraphsvcError:
        pass
    except Exception as error:
        log_unexpected_error(error)


def read_finished_calls(log: Path, session_id: str | None, since: float) -> list[Call]:
    """Return the session's last `MAX_REPLAYED_CALLS` calls in `log` that ended after the timestamp `since`."""
    if not (log.is_absolute() and log.is_file() and log.stat().st_size <= MAX_LOG_BYTES):
        return []
    with log.open("rb") as stream:
        sessions = [session for session in read_log(stream, log.name, log).sessions if session.id == session_id]
    calls = (call for session in sessions for turn in session.turns for call in turn.calls)
    return [call for call in calls if (call.ended_at or 0) > since][-MAX_REPLAYED_CALLS:]
