"""`AgentSession`, which records one run of a custom agent and fetches warnings for each of its steps."""

import json
import logging
import threading
import time
import uuid
from collections.abc import Mapping
from typing import Any, Self

from graphsvc.client.preflight import BRIEFING, EDIT_PREFLIGHT, KNOWN_FIX, PREFLIGHT
from graphsvc.client.service import Client
from graphsvc.domain.display import format_warning_line
from graphsvc.domain.errors import UnavailableError

OUTPUT_END_LENGTH = 4000
# Each upload repeats the whole current turn, so the interval grows with the number of its calls.
SEND_INTERVAL_SECONDS_PER_CALL = 0.1
BACKOFF_SECONDS = 30

_logger = logging.getLogger("graphsvc")


class AgentSession:
    """Records an agent's prompts, tool calls and replies, and uploads them as one session.

    Methods that return a string return text for the model, or "" if there is none. While the service is
    unavailable they return "", and the turns are buffered in memory.
    """

    def __init__(
        self,
        client: Client,
        project: str | None = None,
        *,
        session_id: str | None = None,
        agent: str = "custom",
        cwd: str | None = None,
    ) -> None:
        self.id = session_id or str(uuid.uuid4())
        self._client = client
        self._scope_variables = {"project": project, "cwd": cwd, "sessionId": self.id}
        self._header: dict[str, object] = {"type": "session", "id": self.id, "agent": agent, "project": project}
        self._header |= {"cwd": cwd, "started_at": time.time()}
        self._turns: list[dict[str, Any]] = []
        self._command_start_times: dict[str, float] = {}
        self._next_send_time = self._backoff_deadline = 0.0
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.finish()

    def prompt(self, text: str) -> str:
        """Begin a turn with the user's `text`. Return the rules, skills and pitfalls that are relevant to it."""
        session_briefing = "" if self._turns else self._fetch_warnings(BRIEFING)
        with self._lock:
            self._begin_turn(text)
        self._send_if_due()
        return "\n".join(filter(None, (session_briefing, self._fetch_warnings(BRIEFING, prompt=text))))

    def before(self, command: str) -> str:
        """Return the warnings for the shell line `command`, which is about to run."""
        warnings = self._fetch_warnings(PREFLIGHT, command=command)
        self._command_start_times[command] = time.time()
        return warnings

    def ran(self, command: str, output: str, exit_code: int) -> str:
        """Record a finished shell command. If it failed, return the known fix for the same failure."""
        started_at = self._command_start_times.pop(command, None)
        self._record_call("shell", not exit_code, output, command=command, exit_code=exit_code, started_at=started_at)
        if not exit_code:
            return ""
        return self._fetch_warnings(KNOWN_FIX, command=command, output=_truncate_output(output))

    def edited(self, *paths: str) -> str:
        """Record an edit of `paths`. Return warnings about what depends on those files."""
        self._record_call("edit", True, "", paths=paths)
        return self._fetch_warnings(EDIT_PREFLIGHT, paths=paths)

    def called(self, tool: str, arguments: Mapping[str, object], output: str = "", *, succeeded: bool = True) -> None:
        """Record a call of a tool that is neither a shell nor an editor."""
        self._record_call(tool, succeeded, output, arguments=dict(arguments))

    def record_usage(
        self, model: str, input_tokens: int, output_tokens: int, cache_read_tokens: int = 0, cache_write_tokens: int = 0
    ) -> None:
        """Record one model request of the current turn. `input_tokens` excludes cache reads and writes."""
        request = {
            "model": model,
            "input_tokens": input_tokens,
            "output_tokens": output_tokens,
            "cache_read_tokens": cache_read_tokens,
            "cache_write_tokens": cache_write_tokens,
            "timestamp": time.time(),
        }
        with self._lock:
            turn = self._get_current_turn()
            turn.setdefault("requests", []).append(request | {"call_indexes": []})
            turn["tokens"] = turn.get("tokens", 0) + input_tokens + output_tokens + cache_write_tokens

    def replied(self, text: str, *, tokens: int = 0) -> None:
        """Record the model's reply and token usage for the current turn."""
        with self._lock:
            turn = self._get_current_turn()
            turn.update(reply=text, ended_at=time.time())
            turn["tokens"] = max(tokens, turn.get("tokens", 0))
            self._next_send_time = 0
        self._send_if_due()

    def finish(self, *, succeeded: bool | None = None) -> None:
        """Upload the buffered turns. If that raises an error, they stay buffered and the call can be retried."""
        if succeeded is not None:
            self._header["success"] = succeeded
        self._send_turns()

    def _begin_turn(self, prompt: str) -> None:
        position = self._turns[-1]["position"] + 1 if self._turns else 0
        self._turns.append(
            {"id": uuid.uuid4().hex, "position": position, "prompt": prompt, "started_at": time.time(), "calls": []}
        )

    def _get_current_turn(self) -> dict[str, Any]:
        if not self._turns:
            self._begin_turn("")
        return self._turns[-1]

    def _record_call(self, tool: str, succeeded: bool, output: str, **details: object) -> None:
        now = time.time()
        call = {"id": uuid.uuid4().hex, "tool": tool, "outcome": "ok" if succeeded else "failed", "ended_at": now}
        details |= {"output": _truncate_output(output), "started_at": details.get("started_at") or now}
        with self._lock:
            turn = self._get_current_turn()
            if requests := turn.get("requests"):
                requests[-1]["call_indexes"].append(len(turn["calls"]))
            turn["calls"].append(call | details)
        self._send_if_due()

    def _send_if_due(self) -> None:
        if time.monotonic() >= max(self._next_send_time, self._backoff_deadline):
            try:
                self._send_turns()
            except UnavailableError as error:
                self._start_backoff(error)

    def _send_turns(self) -> None:
        """Upload the buffered turns, and drop all but the current one, which may still grow."""
        with self._lock:
            if self._turns:
                line = json.dumps(self._header | {"turns": self._turns}, default=str, ensure_ascii=False)
                for rejection in self._client.ingest([line.encode(errors="replace")])["refused"]:
                    _logger.warning("The service refused all or part of session %r: %s", self.id, rejection["reason"])
                del self._turns[:-1]
                self._next_send_time = time.monotonic() + SEND_INTERVAL_SECONDS_PER_CALL * len(self._turns[0]["calls"])

    def _fetch_warnings(self, document: str, **variables: object) -> str:
        if time.monotonic() < self._backoff_deadline:
            return ""
        try:
            (warnings,) = self._client.query(document, **self._scope_variables, **variables).values()
        except UnavailableError as error:
            self._start_backoff(error)
            return ""
        return "\n".join(format_warning_line(warning["message"], warning["fix"]) for warning in warnings)

    def _start_backoff(self, error: UnavailableError) -> None:
        _logger.warning("%s Warnings and uploads are suspended for %d seconds.", error, BACKOFF_SECONDS)
        self._backoff_deadline = time.monotonic() + BACKOFF_SECONDS


def _truncate_output(output: str) -> str:
    """Keep the head and tail of a long `output`. Cut at line ends, because redaction cannot detect half a secret."""
    if len(output) <= 2 * OUTPUT_END_LENGTH:
        return output
    head, tail = output[:OUTPUT_END_LENGTH].rpartition("\n")[0], output[-OUTPUT_END_LENGTH:].partition("\n")[2]
    return f"{head}\n{tail}"
