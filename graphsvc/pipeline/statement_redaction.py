"""Redacts the text that a stored statement quotes from a log, a note or a model's reply."""

from typing import Any

import msgspec

from graphsvc.domain.statements import Statement
from graphsvc.rules.models import Move, RuleChange
from graphsvc.safety.redaction import redact
from graphsvc.skills.models import Decision, Ruling

_TEXT_FIELDS = frozenset(
    ("text", "title", "trigger", "steps", "quotes", "context", "properties", "reason", "content", "description")
) | {"examples", "success_criteria", "condition", "command", "pitfalls", "check"}


def redact_statement(statement: Statement) -> Statement:
    """Return `statement` with its text fields redacted. An approval is returned unchanged."""
    is_approval = (isinstance(statement, Decision) and statement.ruling is Ruling.APPROVE) or (
        isinstance(statement, RuleChange) and statement.move in (Move.VALIDATE, Move.FORCE)
    )
    if is_approval:
        return statement
    return msgspec.convert(_redact_fields(msgspec.to_builtins(statement), ""), type(statement))


def _redact_fields(value: Any, field: str) -> Any:
    if isinstance(value, dict):
        return {key: _redact_fields(item, key) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_redact_fields(item, field) for item in value]
    return redact(value) if isinstance(value, str) and field in _TEXT_FIELDS else value
