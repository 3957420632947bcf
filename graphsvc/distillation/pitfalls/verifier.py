"""Checks each item of a PITFALLS answer against the episodes of its failures. It is pure, and trusts no claim."""

from collections.abc import Sequence

import msgspec

from graphsvc.distillation.answers import ItemError, verify_items
from graphsvc.distillation.models import Verification
from graphsvc.distillation.pitfalls.evidence import PitfallEvidence
from graphsvc.distillation.pitfalls.packet import format_failure
from graphsvc.distillation.pitfalls.schema import AdviceItem
from graphsvc.distillation.preferences.verifier import normalize_short_id
from graphsvc.distillation.prompts import shorten_id
from graphsvc.distillation.prose import ProseVerifier
from graphsvc.domain.ids import compute_content_id
from graphsvc.domain.statements import Statement
from graphsvc.pitfalls.messages import format_fix, format_subject
from graphsvc.pitfalls.models import Reach
from graphsvc.rules.advice import Advice, list_pitfall_ids
from graphsvc.rules.evidence import MAX_QUOTES

DISMISSAL_PREFIX = "No lesson, so do not tell agents of it:"


def verify_advice(
    items: Sequence[msgspec.Raw], evidence: Sequence[PitfallEvidence], actor: str, now: float
) -> Verification:
    """`evidence` has the groups of one job."""
    groups_by_id = {shorten_id(group.pitfall.id): group for group in evidence}
    answered_ids: set[str] = set()

    def verify_item(item: AdviceItem) -> list[Statement]:
        ids = list(dict.fromkeys(map(normalize_short_id, item.groups)))
        for short_id in ids:
            if short_id not in groups_by_id:
                raise ItemError(f"No group of this job has the id {short_id!r}.")
            if short_id in answered_ids:
                raise ItemError(f"Group {short_id} is already in an earlier item.")
        advice = _build_advice(item, [groups_by_id[short_id] for short_id in ids], actor, now)
        answered_ids.update(ids)
        return [advice]

    return verify_items(items, AdviceItem, verify_item)


def _build_advice(item: AdviceItem, groups: Sequence[PitfallEvidence], actor: str, now: float) -> Advice:
    cause, advice = item.cause.strip(), item.advice.strip()
    if not cause or item.no_lesson == bool(advice):
        raise ItemError("An item needs a `cause`, and either `advice` or `no_lesson`.")
    samples = [sample for group in groups for sample in group.samples]
    pitfalls = [group.pitfall for group in groups]
    texts = [text for sample in samples for text in (sample.sighting.command, sample.sighting.error)]
    texts += (f"{format_subject(pitfall)} {format_fix(pitfall.fix)}" for pitfall in pitfalls)
    episodes = {sample.episode.id: sample.episode for sample in samples}.values()
    verifier = ProseVerifier([step for episode in episodes for step in episode.steps], texts)
    verifier.verify_text("cause", cause, describes_failure=True)
    verifier.verify_text("advice", advice)
    cause += "." * (cause[-1] not in ".:!?")
    projects = {episode.project for episode in episodes}
    projects.update(name for pitfall in pitfalls if pitfall.reach is not Reach.PROJECT for name in pitfall.projects)
    # One quote of each group comes first, so that a reviewer sees whether the groups are one.
    quotes = [*(group.samples[0] for group in groups if group.samples), *samples]
    return Advice(
        rule_id=compute_content_id("advice", min(pitfall.id for pitfall in pitfalls)),
        pitfall_ids=tuple(pitfall_id for pitfall in pitfalls for pitfall_id in list_pitfall_ids(pitfall)),
        is_dismissal=item.no_lesson,
        author=actor,
        written_at=now,
        text=f"{DISMISSAL_PREFIX} {cause}" if item.no_lesson else f"{cause} {advice}",
        project=projects.pop() if len(projects) == 1 else None,
        quotes=tuple(dict.fromkeys(map(format_failure, quotes)))[: max(MAX_QUOTES, len(groups))],
        root_ids=tuple(sorted({episode.root_id for episode in episodes})),
    )
