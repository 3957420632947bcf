"""Guards for untrusted log text: secret redaction, length limits, and checks for injection and dangerous commands."""

from graphsvc.safety.randomness import contains_random_value
from graphsvc.safety.redaction import REDACTION_MARKER, contains_redaction_marker, redact
from graphsvc.safety.sanitization import sanitize_session

__all__ = ["REDACTION_MARKER", "contains_random_value", "contains_redaction_marker", "redact", "sanitize_session"]
