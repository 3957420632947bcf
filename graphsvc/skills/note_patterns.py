"""Finds the procedures that recur in notes, and turns them into draft proposals. See docs/guides/notes.md."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Protocol

from msgspec import Struct
from msgspec.structs import replace

from graphsvc.skills.lifecycle import DAY_SECONDS
from graphsvc.skills.notes import DraftProposal, Note, PromotionSettings

TRANSIENT_DURABILITIES = ("transient", "expired")

# "I ran X", "I used X" or "Then I VERB X". The verb is group 1 or 2, and X is group 3.
_LEADING_PHRASE = re.compile(r"\s*(?:then,? i ([a-z-]+)|i (ran|used))\s+(?:(?:the|an?|my|our)\s+)?(.+)", re.IGNORECASE)
_END_OF_OBJECT = re.compile(
    r"(?<![./ ])[.,;:!?](?:\s|$)|\s(?:[(\u2013\u2014]|- )"
    r"|\s(?:and|but|so|then|to|for|because|before|after|again|when|which|while|until)(?!\S*\w)",
    re.IGNORECASE,
)


class NotePattern(Struct, frozen=True):
    """A procedure, and the notes that mention it."""

    title: str
    steps: tuple[str, ...]
    notes: tuple[Note, ...]


class NoteExtractor(Protocol):
    def extract_patterns(self, notes: Sequence[Note]) -> Iterable[NotePattern]:
        """Group `notes`, which are the promotable notes of one project, oldest first."""


class RuleExtractor(Struct, frozen=True):
    """The default extractor. It groups notes by action type, else by leading phrase, else by first tool call."""

    use_tool_calls: bool

    def extract_patterns(self, notes: Sequence[Note]) -> Iterable[NotePattern]:
        groups: dict[str, list[Note]] = defaultdict(list)
        for note in notes:
            if subject := self._get_subject(note):
                groups[subject.casefold()].append(note)
        return map(self._build_pattern, groups.values())

    def _get_subject(self, note: Note) -> str:
        return note.action_type or self._extract_step(note)

    def _extract_step(self, note: Note) -> str:
        return _parse_leading_phrase(note.text) or (
            note.tool_calls[0] if self.use_tool_calls and note.tool_calls else ""
        )

    def _build_pattern(self, notes: list[Note]) -> NotePattern:
        """The steps of a group with an action type are those in at least half of its notes."""
        subject = self._get_subject(notes[0])
        step_counts = Counter(filter(None, map(self._extract_step, notes)))
        steps = tuple(step for step, count in step_counts.items() if 2 * count >= len(notes) and notes[0].action_type)
        return NotePattern(f"Repeated step: {subject}", steps or (subject,), tuple(notes))


def is_transient(note: Note) -> bool:
    return note.durability.casefold() in TRANSIENT_DURABILITIES


def find_draft_proposals(
    notes: Iterable[Note],
    latest_episode_times: Mapping[str, float | None],
    settings: PromotionSettings,
    extractor: NoteExtractor | None = None,
) -> list[DraftProposal]:
    """Return a proposal for each pattern that has at least `settings.min_pattern_count` notes in one project.

    `latest_episode_times` has the timestamp of each project's latest episode."""
    extractor = extractor or RuleExtractor(settings.use_tool_calls_fallback)
    notes_by_project: dict[str | None, list[Note]] = defaultdict(list)
    for note in sorted(notes, key=lambda note: (note.at or 0, note.id)):
        notes_by_project[note.project].append(note)
    proposals = []
    for project, project_notes in notes_by_project.items():
        promotable_notes = _select_promotable(project_notes, latest_episode_times.get(project or ""), settings)
        for pattern in extractor.extract_patterns(promotable_notes):
            evidence = {note.id: _get_quote(note) for note in pattern.notes}
            if len(evidence) >= settings.min_pattern_count:
                proposals.append(DraftProposal(pattern.title, pattern.steps, project, evidence))
    return proposals


def _select_promotable(notes: list[Note], latest_episode_time: float | None, settings: PromotionSettings) -> list[Note]:
    """Drop transient and old notes, and blank the assistant's text unless `settings` allows it.

    Age is measured from the project's latest episode or note, not from the current time."""
    cutoff = max(latest_episode_time or 0, notes[-1].at or 0) - settings.recency_days * DAY_SECONDS
    return [
        note if settings.promote_assistant_content or note.role.casefold() != "assistant" else replace(note, text="")
        for note in notes
        if not is_transient(note) and (note.at is None or note.at >= cutoff)
    ]


def _parse_leading_phrase(text: str) -> str:
    """Return the verb and object that `text` starts with, or "" if it starts otherwise.

    The verb "ran" is dropped, so that the result can match an action of a compiled skill."""
    match = _LEADING_PHRASE.match(text)
    if not match:
        return ""
    verb, remainder = (match[1] or match[2]).lower(), match[3]
    is_quoted = remainder.startswith("`")
    words = (remainder.split("`")[1] if is_quoted else _END_OF_OBJECT.split(remainder, maxsplit=1)[0]).split()
    return " ".join(words if verb == "ran" or not words else [verb, *words])


def _get_quote(note: Note) -> str:
    return note.text or ", ".join(note.tool_calls) or note.action_type
