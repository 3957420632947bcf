"""GraphQL mutations that record text notes and promote their recurring patterns to drafts."""

from datetime import datetime
from functools import partial
from typing import Annotated

import strawberry
from msgspec.structs import asdict

from graphsvc.api.context import Info, run_in_thread
from graphsvc.api.fields import describe_argument, describe_field, describe_resolver
from graphsvc.logs.timestamps import parse_timestamp
from graphsvc.pipeline.llm.extractors import ModelNoteExtractor
from graphsvc.pipeline.notes import promote_notes, record_note
from graphsvc.skills.note_patterns import RuleExtractor
from graphsvc.skills.notes import Note, PromotionSettings

_DEFAULT = PromotionSettings()


@strawberry.type(description="What one promotion of notes did.")
class Promotion:
    scanned: int = describe_field("The notes that were looked at.")
    eligible: int = describe_field("The patterns that occur often enough. Those over the limit wait for the next run.")
    created: int = describe_field("New drafts.")
    duplicates: int = describe_field("Patterns that were already a draft or a skill, or were rejected.")
    refused_for_durability: int = describe_field("Notes that are transient or expired.")
    model_failure: str | None = describe_field("Why the notes were grouped without the model.")


@strawberry.type
class NoteMutations:
    @describe_resolver("Stores an episode that is only text and metadata, redacted, and returns its id.")
    async def record_note(
        self,
        info: Info,
        text: Annotated[str, describe_argument("What happened.")],
        project: Annotated[str | None, describe_argument("The project that it belongs to.")] = None,
        at: Annotated[
            datetime | None, describe_argument("When; UTC unless it says. With no time it is always recent.")
        ] = None,
        role: Annotated[
            str, describe_argument("Whose words they are. `assistant` marks an agent's own narration.")
        ] = "user",
        action_type: Annotated[str | None, describe_argument("A label. Notes that share one are one pattern.")] = None,
        durability: Annotated[
            str | None, describe_argument("A `transient` or `expired` note is never promoted.")
        ] = None,
        tool_calls: Annotated[
            list[str] | None, describe_argument("The names of the tools that really ran, in order.")
        ] = None,
        key: Annotated[
            str | None,
            describe_argument("A repeated note with one key counts once. A reviewer's replaces the earlier one."),
        ] = None,
    ) -> strawberry.ID:
        timestamp = parse_timestamp(at.isoformat()) if at else None
        note = Note(
            key or "", text, project, timestamp, role, action_type or "", durability or "", tuple(tool_calls or ())
        )
        record = partial(record_note, info.context.tenant, note, may_replace=info.context.caller.is_reviewer)
        return strawberry.ID(await run_in_thread(record))

    @describe_resolver("Turns what the notes repeat into drafts, which wait in `candidates` for a person.")
    async def promote_notes(
        self,
        info: Info,
        project: Annotated[str | None, describe_argument("Only this project's notes.")] = None,
        min_pattern_count: Annotated[
            int, describe_argument("The notes that a pattern needs.")
        ] = _DEFAULT.min_pattern_count,
        recency_days: Annotated[
            int, describe_argument("How far to look back from the project's newest note or session.")
        ] = _DEFAULT.recency_days,
        max_drafts_per_run: Annotated[
            int, describe_argument("The most new drafts, most frequent first. 0 or less does nothing.")
        ] = _DEFAULT.max_drafts_per_run,
        use_tool_calls_fallback: Annotated[
            bool, describe_argument("Group a note by its first tool call if nothing else applies.")
        ] = _DEFAULT.use_tool_calls_fallback,
        promote_assistant_content: Annotated[
            bool, describe_argument("Count an agent's own narration as evidence.")
        ] = _DEFAULT.promote_assistant_content,
        by_a_model: Annotated[
            bool, describe_argument("Have the cheap model name the step of each unlabelled note.")
        ] = False,
    ) -> Promotion:
        settings = PromotionSettings(
            min_pattern_count, recency_days, max_drafts_per_run, use_tool_calls_fallback, promote_assistant_content
        )
        tenant = info.context.tenant
        extractor = ModelNoteExtractor(tenant.llm, RuleExtractor(use_tool_calls_fallback)) if by_a_model else None
        return Promotion(**asdict(await run_in_thread(promote_notes, tenant, settings, project, extractor)))
