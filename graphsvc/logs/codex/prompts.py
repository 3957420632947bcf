"""Extracts the typed prompt from Codex's user messages, which also hold injected instructions and context."""

import re

from graphsvc.logs.content import remove_elements

SCHEDULED_PROMPT_PREFIX = "<heartbeat>"
IMPORTED_TURN_PREFIX = "external-import-turn-"
"""Starts the id of each turn that Codex copied from another agent's session."""

_INJECTED_ELEMENT = re.compile(
    r" {0,12}<(INSTRUCTIONS|environment_context|skill|turn_aborted|subagent_notification|recommended_plugins"
    r"|goal_context|codex_internal_context|hook_prompt|user_instructions|user_shell_command|user_action"
    r"|system[-_]\w+)[ >]"
)
_IMAGE_TAG = re.compile(r"</?image\b[^>]*>")
_REQUEST_HEADING = "## My request for Codex:"
_CONTEXT_HEADINGS = ("# Files mentioned by the user", "# Context from my IDE")


def extract_prompt(texts: list[str]) -> str:
    return "\n".join(filter(None, map(_strip_injected_context, texts)))


def _strip_injected_context(text: str) -> str:
    text = text.strip()
    if text.startswith("# AGENTS.md"):
        text = text.partition("</INSTRUCTIONS>")[2]
    if text.startswith(_CONTEXT_HEADINGS):
        text = text.rpartition(_REQUEST_HEADING)[2]
    return "" if _IMAGE_TAG.fullmatch(text) else remove_elements(text, _INJECTED_ELEMENT)
