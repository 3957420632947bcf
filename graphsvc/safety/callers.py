"""The authenticated caller of a request. Its tenant always comes from the token, never from an argument."""

from msgspec import Struct

from graphsvc.domain.access import Role
from graphsvc.domain.errors import ForbiddenError
from graphsvc.safety.redaction import redact

MAX_NAME_LENGTH = 100


class Caller(Struct, frozen=True):
    tenant: str
    role: Role
    token_id: str = ""
    """The start of the token's hash."""
    signed_in_name: str | None = None
    """The name of the person who signed in to the workbench. It overrides a name that a request gives."""

    @property
    def is_reviewer(self) -> bool:
        return self.role is not Role.AGENT

    def authorize_reviewer(self, operation: str, name: str | None) -> str:
        """Require the reviewer role for `operation`, and return the actor to record for it."""
        self.require_role(Role.REVIEWER, operation)
        return self.format_actor(name)

    def format_actor(self, name: str | None) -> str:
        """Return the author to record for a change: the token id, and the `name` that the caller gave, redacted.

        Store the result as it is. Redacting it again would mask the token id, which looks like a credential.
        """
        name = self.signed_in_name or name
        token = f"{self.role} token {self.token_id}"
        return f"{redact(name[:MAX_NAME_LENGTH])} ({token})" if name else token

    def require_role(self, role: Role, operation: str) -> None:
        """Raise `ForbiddenError` if the caller's role is below `role`. `operation` is a verb phrase for the message."""
        order = list(Role)
        if order.index(self.role) < order.index(role):
            raise ForbiddenError(
                f"The {role} role is required to {operation}, but this token has the {self.role} role."
            )
