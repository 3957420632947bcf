"""Decides whether log text is safe to show to an agent without review."""

from graphsvc.safety import contains_random_value, contains_redaction_marker
from graphsvc.safety.injection import is_injection


def is_servable_text(text: str) -> bool:
    """False if `text` contains a prompt injection, a redaction marker or a random-looking value."""
    return not (is_injection(text) or contains_redaction_marker(text) or contains_random_value(text))
