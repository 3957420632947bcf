"""What pre-flight tracks about one running agent session: the warnings sent to it and the actions it executed."""

from collections.abc import Iterable

from msgspec import Struct, field

from graphsvc.domain.warnings import AgentWarning
from graphsvc.rules.checks import ComplianceTracker
from graphsvc.safety.redaction import redact

MAX_WARNINGS_PER_EVENT = 3
MAX_ACTIONS_PER_SESSION = 1000


class SessionState(Struct):
    sent_warning_ids: set[str] = set()
    held_pitfall_ids: set[str] = set()
    executed_actions: set[str] = set()
    actions_since_edit: set[str] = set()
    compliance: ComplianceTracker = field(default_factory=ComplianceTracker)

    def copy_progress(self) -> SessionState:
        """Return a copy of the executed actions and rule compliance, without the sent and held warnings."""
        return SessionState(
            executed_actions=set(self.executed_actions),
            actions_since_edit=set(self.actions_since_edit),
            compliance=self.compliance.copy(),
        )

    def record_edit(self) -> None:
        self.actions_since_edit.clear()
        self.compliance.record_edit()

    def record_action(self, action: str) -> None:
        """Record `action`, unless it holds a secret: the state is saved, and no learned action could equal it."""
        if action in self.executed_actions or (
            len(self.executed_actions) < MAX_ACTIONS_PER_SESSION and redact(action) == action
        ):
            self.executed_actions.add(action)
            self.actions_since_edit.add(action)

    def take_unsent(self, warnings: Iterable[AgentWarning], limit: int = MAX_WARNINGS_PER_EVENT) -> list[AgentWarning]:
        """Return the first `limit` distinct `warnings` that the session has not received, and mark them as sent."""
        unsent_by_id = {warning.id: warning for warning in warnings if warning.id not in self.sent_warning_ids}
        selected = list(unsent_by_id.values())[:limit]
        self.sent_warning_ids.update(warning.id for warning in selected)
        return selected
