"""Selects and lays out the evidence of a PREFERENCES job, within the size of one tool result."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from functools import cache
from itertools import chain

from msgspec import Struct

from graphsvc.distillation.models import MAX_PROMPT_BYTES, JobKind, estimate_tokens
from graphsvc.distillation.preferences.messages import GAP, Message, format_message_text
from graphsvc.distillation.preferences.schema import PreferenceItem
from graphsvc.distillation.prompts import render_prompt, shorten_id
from graphsvc.distillation.relevance import build_relevance_measure
from graphsvc.domain.ids import compute_content_id
from graphsvc.domain.warnings import sanitize_line
from graphsvc.rules.evidence import WrittenLine
from graphsvc.rules.models import Rule, RuleStatus
from graphsvc.safety.injection import is_injection

MAX_MESSAGES_BYTES = 14_000
MAX_NOTES_BYTES = 2500
MAX_LISTED_COPIES = 3
"""Identical messages get a line in this many sessions. The last of those lines stands for the rest."""
MAX_REPEATED_LENGTH = 200
MAX_LISTED_TEXT_LENGTH = 140
MAX_PROJECT_NAME_LENGTH = 40
LINE_OVERHEAD_BYTES = 25

_STATUS_LABELS = {RuleStatus.ACTIVE: "approved", RuleStatus.QUARANTINED: "proposed", RuleStatus.REMOVED: "rejected"}


class ListedMessage(Struct, frozen=True):
    message: Message
    first_copy: Message | None = None
    """The first listed message with the same text, if that is another one."""
    unlisted_copies: tuple[Message, ...] = ()
    """Citing `message` also cites these, which have the same text in other root sessions."""


class SessionSection(Struct, frozen=True):
    heading: str
    lines: list[str]


def fold_copies(messages: Iterable[Message]) -> list[ListedMessage]:
    """Return the messages that get a line. Of identical messages in one root session, only the first does."""
    groups: dict[str, dict[str, Message]] = defaultdict(dict)
    for message in sorted(messages, key=_get_message_order):
        groups[message.text_key].setdefault(message.root_id, message)
    listed = []
    for group in groups.values():
        copies = list(group.values())
        for number, message in enumerate(copies[:MAX_LISTED_COPIES], 1):
            unlisted_copies = tuple(copies[number:]) if number == MAX_LISTED_COPIES else ()
            listed.append(ListedMessage(message, copies[0] if number > 1 else None, unlisted_copies))
    return listed


def select_messages(ranked_messages: Iterable[Message]) -> list[Message]:
    """Return the leading `ranked_messages` that fit in one job, each with all of its copies."""
    groups: dict[str, list[Message]] = defaultdict(list)
    for message in ranked_messages:
        groups[message.text_key].append(message)
    selected: list[Message] = []
    headings: set[str] = set()
    byte_count = 0
    for copies in groups.values():
        listed = fold_copies(copies)
        new_headings = {_format_heading(entry.message) for entry in listed} - headings
        byte_count += _count_bytes(chain(*map(_format_lines, listed))) + _count_bytes(new_headings) + len(new_headings)
        if selected and byte_count > MAX_MESSAGES_BYTES:
            break
        selected += copies
        headings |= new_headings
    return selected


def estimate_backlog_tokens(message_count: int, text_bytes: int) -> int:
    """Estimate the size of the jobs for `message_count` messages, whose distinct texts have `text_bytes`."""
    evidence_bytes = text_bytes + LINE_OVERHEAD_BYTES * message_count
    job_count = math.ceil(evidence_bytes / MAX_MESSAGES_BYTES)
    context_bytes = _measure_empty_prompt() + min(evidence_bytes, 2 * MAX_NOTES_BYTES)
    return estimate_tokens(evidence_bytes + job_count * context_bytes)


def render_packet(job_id: str, messages: Sequence[Message], rules: Iterable[Rule], notes: Iterable[WrittenLine]) -> str:
    """Return the job's prompt. The `rules` and `notes` that have most in common with `messages` fill the free space."""
    sections: dict[str, SessionSection] = {}
    for entry in sorted(fold_copies(messages), key=lambda entry: _get_message_order(entry.message)):
        heading = _format_heading(entry.message)
        sections.setdefault(heading, SessionSection(heading, [])).lines.extend(_format_lines(entry))
    measure_relevance = build_relevance_measure([message.text for message in messages])

    def render(rule_lines: list[str], note_lines: list[str]) -> str:
        variables = {"sessions": sections.values(), "rules": rule_lines, "notes": note_lines, "gap": GAP}
        return render_prompt(JobKind.PREFERENCES, job_id, PreferenceItem, **variables)

    ranked_notes = sorted(notes, key=lambda note: -measure_relevance(note.text))
    note_lines = _take_lines(
        (_format_note(note) for note in ranked_notes if not is_injection(note.text)), MAX_NOTES_BYTES
    )
    ranked_rules = sorted(
        (rule for rule in rules if not rule.flag),
        key=lambda rule: (rule.status is RuleStatus.SIGHTED, -measure_relevance(rule.content.text), rule.id),
    )
    free_bytes = MAX_PROMPT_BYTES - _count_bytes([render([], note_lines)])
    return render(_take_lines(map(_format_rule, ranked_rules), free_bytes), note_lines)


@cache
def _measure_empty_prompt() -> int:
    return _count_bytes([render_packet("", (), (), ())])


def _get_message_order(message: Message) -> tuple[float, str]:
    return message.sent_at or 0, message.id


def _format_heading(message: Message) -> str:
    """The heading names the root session by a hash, since the ids of plain logs may share a long prefix."""
    date = "" if message.sent_at is None else f", {datetime.fromtimestamp(message.sent_at, UTC):%Y-%m-%d}"
    project = sanitize_line(message.project)[:MAX_PROJECT_NAME_LENGTH]
    return f"Session {compute_content_id(message.root_id)[:4].upper()}, {project}{date}"


def _format_lines(entry: ListedMessage) -> Iterator[str]:
    message, text = entry.message, format_message_text(entry.message)
    if text == GAP:
        return
    if entry.unlisted_copies:
        yield f"(also in {len(entry.unlisted_copies)} more sessions, which citing it includes)"
    elif message.context and not is_injection(message.context):
        yield f"({sanitize_line(message.context)})"
    if entry.first_copy and len(text) > MAX_REPEATED_LENGTH:
        text = f"(the same text as {shorten_id(entry.first_copy.id)})"
    yield f"[{shorten_id(message.id)}] {text}"


def _format_rule(rule: Rule) -> str:
    text = sanitize_line(rule.content.text)[:MAX_LISTED_TEXT_LENGTH]
    return f"- {shorten_id(rule.id)} {_STATUS_LABELS.get(rule.status, rule.status)}: {text}"


def _format_note(note: WrittenLine) -> str:
    return f"- {shorten_id(note.id)} {sanitize_line(note.file_name)}: {sanitize_line(note.text)}"


def _count_bytes(lines: Iterable[str]) -> int:
    return sum(len(line.encode()) + 1 for line in lines)


def _take_lines(lines: Iterable[str], max_bytes: int) -> list[str]:
    taken = []
    for line in lines:
        max_bytes -= _count_bytes([line])
        if max_bytes < 0:
            break
        taken.append(line)
    return taken
