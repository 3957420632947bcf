"""Client operations that fetch warnings for an agent: at the start of a session, and around each tool call."""

from collections.abc import Mapping
from typing import TypedDict, cast

from graphsvc.client.connection import Connection, Document


class PreflightWarning(TypedDict):
    kind: str
    message: str
    fix: str | None


PREFLIGHT = Document[list[PreflightWarning]]("""
query($command: String, $project: String, $cwd: String, $sessionId: String) {
  preflight(command: $command, project: $project, cwd: $cwd, sessionId: $sessionId) { kind message fix }
}""")

EDIT_PREFLIGHT = Document[list[PreflightWarning]]("""
query($paths: [String!], $project: String, $cwd: String, $sessionId: String) {
  preflight(paths: $paths, project: $project, cwd: $cwd, sessionId: $sessionId) { kind message fix }
}""")

BRIEFING = Document[list[PreflightWarning]]("""
query($prompt: String, $project: String, $cwd: String, $budget: Int, $sessionId: String) {
  briefing(prompt: $prompt, project: $project, cwd: $cwd, budget: $budget, sessionId: $sessionId) { kind message fix }
}""")

KNOWN_FIX = Document[list[PreflightWarning]]("""
query($command: String!, $output: String!, $project: String, $cwd: String, $sessionId: String) {
  knownFix(command: $command, output: $output, project: $project, cwd: $cwd, sessionId: $sessionId) { kind message fix }
}""")


class PreflightOperations(Connection):
    def preflight(
        self, command: str, *, project: str | None = None, cwd: str | None = None, session_id: str | None = None
    ) -> list[PreflightWarning]:
        """Return the warnings for the shell line `command`. With `session_id`, none is repeated in that session."""
        return self._query_field(PREFLIGHT, command=command, project=project, cwd=cwd, sessionId=session_id)

    def briefing(
        self,
        prompt: str | None = None,
        *,
        project: str | None = None,
        cwd: str | None = None,
        budget: int | None = None,
    ) -> list[PreflightWarning]:
        """Return the rules, skills and pitfalls for `prompt`, or for a new session, within `budget` tokens."""
        return self._query_field(BRIEFING, prompt=prompt, project=project, cwd=cwd, budget=budget)

    def post_hook(self, target: str, event: bytes) -> Mapping[str, object]:
        """Send a JSON hook `event` to `target` (`/hooks/AGENT?OPTIONS`). Return the hook's output, possibly empty."""
        return cast(Mapping[str, object], self._transport.request(target, event, allow_empty=True))
