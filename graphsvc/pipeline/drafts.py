"""Stores patterns from notes or from a model's reply as drafts, merging duplicates."""

from collections.abc import Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from graphsvc.domain.errors import InvalidInputError
from graphsvc.domain.statements import Statement
from graphsvc.pipeline.tenant import Tenant
from graphsvc.safety.sanitization import ARGUMENT_LIMIT, MAX_ITEMS, NAME_LIMIT
from graphsvc.safety.truncation import sanitize_text
from graphsvc.skills.draft_matching import DraftMatcher, MatchResult
from graphsvc.skills.evidence import build_signature
from graphsvc.skills.models import Decision, Draft
from graphsvc.skills.notes import DraftProposal, DraftSources
from graphsvc.storage.conditional_writes import StatementReader


class DraftCounts(Struct, frozen=True):
    created: int
    duplicates: int


def add_drafts(
    tenant: Tenant,
    patterns: Iterable[DraftProposal],
    max_created: int | None = None,
    *,
    alongside: Sequence[Statement] = (),
) -> DraftCounts:
    """Store `patterns`, the most frequent first, in one transaction with the statements in `alongside`.

    At most `max_created` drafts are created, and duplicates do not count. Adding the same patterns again changes
    nothing.
    """
    ordered = sorted(map(_validate_pattern, patterns), key=lambda pattern: (-len(pattern.evidence), pattern.title))
    tenant.consolidate()
    clusters = tenant.recurrence.repository.list_definitions()
    signatures = [build_signature(cluster) for cluster in clusters if not cluster.same_as]

    def build_drafts(reader: StatementReader) -> tuple[list[Statement], list[MatchResult]]:
        """Read the drafts under the tenant's lock, so that evidence from another server is not overwritten."""
        stored = [statement for kind in (Draft, DraftSources, Decision) for statement in reader.read_by_type(kind)]
        matcher = DraftMatcher(stored, signatures, tenant.snapshot.project_index.resolve_name)
        results: list[MatchResult] = []
        for pattern in ordered:
            results.append(
                matcher.add(pattern, may_create=max_created is None or results.count(MatchResult.CREATED) < max_created)
            )
        return [*matcher.changes.values(), *alongside], results

    results = tenant.writer.write_statements(build_drafts)
    tenant.consolidate()
    return DraftCounts(results.count(MatchResult.CREATED), results.count(MatchResult.DUPLICATE))


def _validate_pattern(pattern: DraftProposal) -> DraftProposal:
    steps = tuple(sanitize_text(step.strip(), ARGUMENT_LIMIT) for step in pattern.steps[:MAX_ITEMS] if step.strip())
    if not (steps and pattern.title.strip() and pattern.evidence):
        raise InvalidInputError("A draft needs a title, a step and some evidence.")
    return replace(
        pattern,
        title=sanitize_text(pattern.title, NAME_LIMIT),
        steps=steps,
        project=pattern.project and sanitize_text(pattern.project, NAME_LIMIT),
        evidence={source: sanitize_text(quote, ARGUMENT_LIMIT) for source, quote in pattern.evidence.items()},
        context=sanitize_text(pattern.context, ARGUMENT_LIMIT),
    )
