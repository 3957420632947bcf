"""Extracts the typed prompt and its speaker from Claude Code's user records, which also hold injected text."""

import re
from typing import NamedTuple

from graphsvc.domain.sessions import Speaker
from graphsvc.logs.claude.records import Origin, Record
from graphsvc.logs.content import extract_element, remove_elements

INTERRUPTION_PREFIX = "[Request interrupted by user"
NOTIFICATION_PREFIX = "<task-notification>"
CONTINUATION_PREFIXES = ("<tick>", "<goal>")
"""These mark harness messages only in Claude Code's files. In a plain log a person may have typed them."""
LOCAL_OUTPUT_PREFIXES = ("<local-command-stdout>", "<local-command-stderr>")

_HARNESS_PREFIXES = (
    INTERRUPTION_PREFIX,
    NOTIFICATION_PREFIX,
    "<agent-notification>",
    "<local-command-",
    "<bash-input>",
    "<bash-stdout>",
    "<bash-stderr>",
    "<session-start-hook>",
    "<user-prompt-submit-hook>",
    "Stop hook feedback:",
    "This session is being continued",
    "Caveat: The messages below were generated",
)
_INJECTED_ELEMENT = re.compile(r" {0,12}<(system[-_]\w+|ide_\w+)>")
_AGENT_ORIGIN_KINDS = ("peer", "coordinator")


class Prompt(NamedTuple):
    text: str
    skills: tuple[str, ...] = ()


def classify_speaker(record: Record) -> Speaker:
    kind = _get_origin_kind(record)
    if record.is_meta or record.is_compact_summary or record.prompt_source == "system":
        return Speaker.HARNESS
    if kind not in (None, "human", *_AGENT_ORIGIN_KINDS):
        return Speaker.HARNESS
    # An approved plan comes back as a prompt, but a model wrote it.
    if record.is_sidechain or record.team_name or record.plan_content or kind in _AGENT_ORIGIN_KINDS:
        return Speaker.AGENT
    return Speaker.PERSON


def is_scripted(record: Record) -> bool:
    """Whether the prompt came through the Agent SDK or `claude -p`, from a host that does not mark it as typed."""
    if _get_origin_kind(record) == "human" or record.prompt_source == "typed":
        return False
    return (record.entrypoint or "").startswith("sdk")


def _get_origin_kind(record: Record) -> str | None:
    return record.origin.kind if isinstance(record.origin, Origin) else record.origin


def extract_prompt(texts: list[str]) -> Prompt | None:
    """Join `texts` without injected text, or return None if none remains. A slash command becomes `/name arguments`."""
    parts = (remove_elements(text, _INJECTED_ELEMENT) for text in texts)
    text = "\n".join(part for part in parts if part and not part.startswith(_HARNESS_PREFIXES))
    if not text.startswith(("<command-name>", "<command-message>")):
        return Prompt(text) if text else None
    name = (extract_element(text, "command-name") or "").removeprefix("/")
    return Prompt(f"/{name} {extract_element(text, 'command-args') or ''}".strip(), (name,)) if name else None
