"""Validates and redacts the content of a rule, and flags content that is unsafe to serve to an agent."""

from collections.abc import Sequence
from itertools import chain

from msgspec.structs import replace

from graphsvc.analysis.shell.dangerous_commands import is_dangerous
from graphsvc.domain.errors import InvalidInputError, TooLargeError
from graphsvc.rules.models import RuleContent
from graphsvc.safety import redact
from graphsvc.safety.injection import is_injection

MAX_TEXT_LENGTH = 1000
MAX_LIST_ITEMS = 50
MAX_PRIORITY = 1000


def validate_content(content: RuleContent) -> RuleContent:
    """Return `content` stripped and redacted. Raise an error if its text is empty or it exceeds a limit."""
    if not content.text.strip():
        raise InvalidInputError("A rule's `text` must not be empty.")
    if not 0 <= content.priority <= MAX_PRIORITY:
        raise InvalidInputError(f"A rule's `priority` must be from 0 to {MAX_PRIORITY:,}, got {content.priority}.")
    lists = (content.tags, content.steps, content.variables, content.success_criteria)
    texts = (content.text, content.condition, content.project or "", *chain.from_iterable(lists))
    if max(map(len, lists)) > MAX_LIST_ITEMS or max(map(len, texts)) > MAX_TEXT_LENGTH:
        raise TooLargeError(
            f"A rule's lists may have {MAX_LIST_ITEMS} items, and its texts {MAX_TEXT_LENGTH:,} characters."
        )
    return replace(
        content,
        text=redact(content.text.strip()),
        condition=redact(content.condition.strip()),
        project=content.project and redact(content.project),
        tags=_clean_items(content.tags),
        steps=_clean_items(content.steps),
        variables=_clean_items(content.variables),
        success_criteria=_clean_items(content.success_criteria),
    )


def _clean_items(items: Sequence[str]) -> tuple[str, ...]:
    return tuple(redact(item.strip()) for item in items if item.strip())


def find_flag_reason(content: RuleContent) -> str | None:
    """Return the reason if `content` has a prompt injection or a dangerous step."""
    if is_injection(content.full_text):
        return "Its text reads as an attempt to take over a model."
    return "A step destroys something or gets around a safeguard." if any(map(is_dangerous, content.steps)) else None
