"""Decides whether a proposed draft is a new procedure or more evidence for a known one, by comparing their steps."""

from collections.abc import Callable, Iterable
from enum import Enum, auto

from msgspec.structs import replace

from graphsvc.domain.statements import Statement
from graphsvc.skills.lifecycle import SkillStatus, replay_decisions
from graphsvc.skills.models import Decision, Draft, Signature
from graphsvc.skills.notes import DraftProposal, DraftSources

MAX_QUOTES = 5


class MatchResult(Enum):
    CREATED = auto()
    DUPLICATE = auto()
    POSTPONED = auto()
    """The procedure is new, but the caller did not allow another draft."""


class DraftMatcher:
    """Matches proposals against stored drafts, skills and clusters. `changes` collects the statements to store."""

    def __init__(
        self,
        statements: Iterable[Statement],
        cluster_signatures: Iterable[Signature],
        resolve_project_name: Callable[[str], str],
    ) -> None:
        self._drafts: dict[str, Draft] = {}
        self._source_ids: dict[str, tuple[str, ...]] = {}
        decisions = []
        for statement in statements:
            match statement:
                case Draft():
                    self._drafts[statement.id] = statement
                case DraftSources():
                    self._source_ids[statement.draft_id] = statement.source_ids
                case Decision():
                    decisions.append(statement)
        self._skills = replay_decisions(decisions).values()
        self._cluster_signatures = list(cluster_signatures)
        self._resolve_project_name = resolve_project_name
        self.changes: dict[str, Draft | DraftSources] = {}

    def add(self, proposal: DraftProposal, *, may_create: bool) -> MatchResult:
        """Add the evidence of `proposal` to a draft, unless it matches a rejected skill or is postponed.

        If it matches a skill or a cluster, that draft never becomes a candidate and changes no version."""
        new_draft = proposal.empty_draft
        compute_similarity = new_draft.signature.compute_similarity
        similar_skills = [skill for skill in self._skills if any(map(compute_similarity, skill.signatures))]
        if any(skill.status is SkillStatus.REJECTED for skill in similar_skills):
            return MatchResult.DUPLICATE
        similar_draft = self._find_similar_draft(new_draft)
        is_known = similar_draft or similar_skills or any(map(compute_similarity, self._cluster_signatures))
        if not (is_known or may_create):
            return MatchResult.POSTPONED
        self._add_evidence(similar_draft or new_draft, proposal.evidence)
        return MatchResult.DUPLICATE if is_known else MatchResult.CREATED

    def _find_similar_draft(self, new_draft: Draft) -> Draft | None:
        """Return the most similar stored draft that is in the same project or in no project."""
        signature, project = new_draft.signature, self._resolve_project_name(new_draft.project or "")
        matches = [
            (similarity, draft.id)
            for draft in self._drafts.values()
            if self._resolve_project_name(draft.project or "") in ("", project)
            and (similarity := signature.compute_similarity(draft.signature))
        ]
        return self._drafts[max(matches)[1]] if matches else None

    def _add_evidence(self, draft: Draft, evidence: dict[str, str]) -> None:
        counted_ids = self._source_ids.get(draft.id, ())
        new_ids = evidence.keys() - set(counted_ids)
        if not new_ids:
            return
        quotes = dict.fromkeys([*draft.quotes, *filter(None, evidence.values())])
        draft = replace(draft, quotes=tuple(quotes)[:MAX_QUOTES], occurrences=draft.occurrences + len(new_ids))
        sources = DraftSources(draft.id, (*counted_ids, *sorted(new_ids)))
        self._drafts[draft.id], self._source_ids[draft.id] = draft, sources.source_ids
        self.changes |= {draft.id: draft, sources.id: sources}
