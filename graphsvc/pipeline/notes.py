"""Stores free-text notes, and promotes the patterns that recur in them to drafts."""

import uuid

from msgspec.structs import replace

from graphsvc.domain.errors import InvalidInputError, ModelFailedError
from graphsvc.domain.ids import compute_content_id
from graphsvc.pipeline.drafts import add_drafts
from graphsvc.pipeline.tenant import Tenant
from graphsvc.safety.sanitization import MAX_ITEMS, NAME_LIMIT, PROMPT_LIMIT
from graphsvc.safety.truncation import sanitize_text
from graphsvc.skills.note_patterns import NoteExtractor, find_draft_proposals, is_transient
from graphsvc.skills.notes import Note, PromotionResult, PromotionSettings


def record_note(tenant: Tenant, note: Note, *, may_replace: bool = False) -> str:
    """Store `note` and return its id. Without `may_replace`, other content under a used key gets a new id."""
    note = validate_note(note)
    if may_replace:
        tenant.facts.save_statements(note)
    elif replace(tenant.writer.insert_statement(note), at=note.at) != note:
        note = tenant.writer.insert_statement(replace(note, id=compute_content_id(replace(note, at=None))))
    return note.id


def validate_note(note: Note) -> Note:
    """Return `note` redacted, truncated and with its stored id. A note without an id always gets a new one."""
    project = _sanitize_name(note.project or "") or None
    sanitized = Note(
        id=compute_content_id("note", ascii(project), ascii(note.id or uuid.uuid4())),
        text=sanitize_text(note.text.strip(), PROMPT_LIMIT),
        project=project,
        at=note.at,
        role=_sanitize_name(note.role),
        action_type=_sanitize_name(note.action_type),
        durability=_sanitize_name(note.durability),
        tool_calls=tuple(filter(None, map(_sanitize_name, note.tool_calls[:MAX_ITEMS]))),
    )
    if not (sanitized.text or sanitized.action_type or sanitized.tool_calls):
        raise InvalidInputError("A note needs text, an action type or a tool call.")
    return sanitized


def promote_notes(
    tenant: Tenant, settings: PromotionSettings, project: str | None = None, extractor: NoteExtractor | None = None
) -> PromotionResult:
    """Create drafts from the patterns in the stored notes. If `extractor` fails, the default grouping is used."""
    if settings.min_pattern_count < 1 or settings.recency_days < 0:
        raise InvalidInputError(
            "`minPatternCount` must be at least 1 and `recencyDays` at least 0, "
            f"got {settings.min_pattern_count} and {settings.recency_days}."
        )
    if settings.max_drafts_per_run <= 0:
        return PromotionResult()
    tenant.consolidate()
    stored = tenant.statements.read_by_type(Note)
    resolved_notes = (replace(note, project=tenant.resolve_project_name(note.project)) for note in stored)
    notes = [note for note in resolved_notes if not project or note.project == tenant.resolve_project_name(project)]
    last_seen_by_project = {
        known_project.name: known_project.last_seen for known_project in tenant.snapshot.project_index.projects
    }
    try:
        patterns, failure = find_draft_proposals(notes, last_seen_by_project, settings, extractor), None
    except ModelFailedError as error:
        patterns, failure = find_draft_proposals(notes, last_seen_by_project, settings), str(error)
    added = add_drafts(tenant, patterns, settings.max_drafts_per_run)
    return PromotionResult(
        len(notes), len(patterns), added.created, added.duplicates, sum(map(is_transient, notes)), failure
    )


def _sanitize_name(text: str) -> str:
    return sanitize_text(" ".join(text.split()), NAME_LIMIT)
