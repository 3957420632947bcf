"""`Directive`: the prompt text that asks a model to end its reply with an envelope of operations to store."""

import threading
from collections import OrderedDict
from string import Template
from typing import NamedTuple

from graphsvc.domain.errors import InvalidInputError
from graphsvc.prompting.envelopes import TAGS
from graphsvc.prompting.operations import describe_operations

MAX_SESSIONS = 10_000

_DEFAULT_TEMPLATE = (
    "If this turn taught you something worth keeping, end your reply with $envelope, holding only JSON. "
    "The user does not see it. Leave out secrets.\n$operations"
)


class Scope(NamedTuple):
    tenant: str | None
    project: str | None = None
    user: str | None = None
    agent: str | None = None


class Directive:
    """Renders `template` on every `cadence`-th turn of a session, starting with the first. A cadence of 0 disables
    it.
    """

    def __init__(self, cadence: int = 1, template: str = _DEFAULT_TEMPLATE, *, dependencies: bool = False) -> None:
        """With `dependencies`, also describe `create_edge`, which only a reviewer's token may store."""
        if cadence < 0:
            raise InvalidInputError(f"`cadence` must be at least 0, got {cadence}.")
        self._cadence = cadence
        self._text = _render_template(Template(template), dependencies)
        # An LRU cache of the latest `MAX_SESSIONS` sessions.
        self._turn_counts: OrderedDict[tuple[Scope, str], int] = OrderedDict()
        self._lock = threading.Lock()

    def render(self, scope: Scope, session_id: str | None = None) -> str:
        """Count one turn of the session, and return the directive, or "" if it is not due on this turn."""
        if not (scope.tenant and self._cadence):
            return ""
        if self._cadence == 1:
            return self._text
        if not session_id:
            raise InvalidInputError(f"A cadence of {self._cadence} needs a session id, but `session_id` is empty.")
        with self._lock:
            turn_index = self._turn_counts.pop((scope, session_id), 0)
            self._turn_counts[scope, session_id] = turn_index + 1
            if len(self._turn_counts) > MAX_SESSIONS:
                self._turn_counts.popitem(last=False)
        return "" if turn_index % self._cadence else self._text


def _render_template(template: Template, dependencies: bool) -> str:
    """Substitute `$envelope` and `$operations`. Raise `InvalidInputError` if the result shows no envelope."""
    opening_tag, closing_tag = next(iter(TAGS.items()))
    values = {
        "envelope": f'{opening_tag}{{"ops": [...]}}{closing_tag}',
        "operations": describe_operations(dependencies=dependencies),
    }
    try:
        text = template.substitute(values)
    except (KeyError, ValueError) as error:
        raise InvalidInputError(
            f"`template` may use only $envelope, $operations, and $$ for a dollar sign: {error}."
        ) from None
    if not any(opening_tag in text and closing_tag in text for opening_tag, closing_tag in TAGS.items()):
        raise InvalidInputError("`template` must contain $envelope, or the opening and closing tags of an envelope.")
    return text
